MATCH (a:State {graph: $graph, key: $key})
CALL (a) {
  MATCH (a)-[t:TRANSITION]->(b) RETURN b, t
  UNION ALL
  WITH a WHERE $stops AND a.count IS NOT NULL RETURN a AS b, a AS t
}
// include queries/measure
RETURN collect([b.key, b.text, t.action, count, value]) AS children
