UNWIND $keys AS key
MATCH (start:State {graph: $graph, key: key})
MATCH (start) ((s)-[:TRANSITION]->() WHERE
  // include queries/is_link
)* (end)
WITH end AS s
WHERE NOT (
  // include queries/is_link
)
RETURN collect(s.key) AS keys
