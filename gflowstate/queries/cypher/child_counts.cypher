UNWIND $keys AS key
MATCH (a:State {graph: $graph, key: key})
CALL (a) {
  WITH a WHERE NOT $whole
  MATCH (a)-[t:TRANSITION]->()
  // include queries/span
  RETURN count(*) AS in_range
}
RETURN collect([key, CASE WHEN $whole THEN COUNT { (a)-[:TRANSITION]->() } ELSE in_range END]) AS counts
