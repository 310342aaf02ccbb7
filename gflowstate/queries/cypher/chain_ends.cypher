UNWIND $keys AS key
MATCH (start:State {graph: $graph, key: key})
MATCH (start) ((s)-[:TRANSITION]->() WHERE
  // include queries/is_link
)* (end)
WITH key, end ORDER BY size(s) DESC
WITH key, collect(end.key)[0] AS furthest
RETURN collect(furthest) AS keys
