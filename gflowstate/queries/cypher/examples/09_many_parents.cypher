// The states that are reached in the most ways
MATCH (s:State {run: $run})
RETURN s.text AS state, COUNT { (s)<-[:TRANSITION]-() } AS ways_in,
  COUNT { (s)-[:TRANSITION]->() } AS ways_out
ORDER BY ways_in DESC, state LIMIT 20
