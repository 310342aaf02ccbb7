// All runs
MATCH (r:Run)
RETURN r.name AS run, r.status AS status, r.samples AS samples, r.states AS states,
  r.transitions AS transitions, r.first AS first, r.last AS last
ORDER BY run
