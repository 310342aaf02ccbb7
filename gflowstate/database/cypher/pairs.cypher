// For each [source key, target key, ...] in $pairs, `t` is what holds its history: the
// relationship, or for a stop, whose two keys are equal, the state.
UNWIND $pairs AS pair
MATCH (a:State {graph: $graph, key: pair[0]})
WITH pair, a
MATCH (b:State {graph: $graph, key: pair[1]})
WITH pair, a, b LIMIT 9223372036854775807
OPTIONAL MATCH (a)-[move:TRANSITION]->(b)
WITH pair, a, b, CASE WHEN a = b THEN a ELSE move END AS t
WHERE t.count IS NOT NULL
