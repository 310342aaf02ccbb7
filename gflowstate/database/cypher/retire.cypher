// The new version stops any reader or writer that is still at work on this graph.
// A staged graph stays so: it has no states, and those under its name are another graph's.
MATCH (r:GFlowRun {graph: $graph})
SET r.status = CASE r.status WHEN 'staged' THEN 'staged' ELSE 'deleting' END, r.version = -1
REMOVE r:Run, r.info
