MATCH (a:State {graph: $graph, key: $key})
CALL (a) {
  MATCH (a)-[t:TRANSITION]->(b) RETURN b.key AS key, t
  UNION ALL
  WITH a WHERE $stops AND a.count IS NOT NULL RETURN -1 AS key, a AS t
}
// include queries/measure
RETURN collect([key, t.action, count, value]) AS rows
