// For entry i of $sources, $targets and $actions, `t` is what holds the history: the relationship,
// or for a stop, whose target is -1, the state.
UNWIND range(0, size($sources) - 1) AS i
CALL (i) {
  MATCH (a:State {graph: $graph, key: $sources[i]}) RETURN a LIMIT 1
}
CALL (i) {
  OPTIONAL MATCH (b:State {graph: $graph, key: $targets[i]}) RETURN b LIMIT 1
}
OPTIONAL MATCH (a)-[move:TRANSITION]->(b) WHERE coalesce(move.action, '') = coalesce($actions[i], '')
WITH i, CASE WHEN b IS NULL THEN a ELSE move END AS t
