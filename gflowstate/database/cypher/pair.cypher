// For `pair`, which starts with two state keys, `t` is what holds the history: the relationship,
// or for a stop, whose two keys are equal, the state.
CALL (pair) {
  MATCH (a:State {graph: $graph, key: pair[0]}) RETURN a LIMIT 1
}
CALL (pair) {
  MATCH (b:State {graph: $graph, key: pair[1]}) RETURN b LIMIT 1
}
OPTIONAL MATCH (a)-[move:TRANSITION]->(b)
WITH pair, a, b, CASE WHEN a = b THEN a ELSE move END AS t
WHERE t.count IS NOT NULL
