// The states that are reached in the most ways
MATCH (s:State {graph: $graph}) WHERE s.key IS NOT NULL
RETURN s.text AS state, COUNT { (s)<-[:TRANSITION]-() } AS parents,
  COUNT { (s)-[:TRANSITION]->() } AS children
ORDER BY parents DESC, state LIMIT 20
