MATCH (a:State {graph: $graph, key: $key})
CALL (a) {
  // Most children of a state that has very many were taken once, and need no arithmetic.
  MATCH (a)-[t:TRANSITION]->(b) WHERE t.count = 1 AND $first <= t.iterations[0] <= $last
  WITH b, t, t.log_pf[0] AS x
  RETURN b, t.action AS action, 1 AS count, CASE WHEN x < Infinity THEN exp(x) END AS value
  UNION ALL
  CALL (a) {
    MATCH (a)-[t:TRANSITION]->(b) WHERE t.count > 1 RETURN b, t
    UNION ALL
    WITH a WHERE $stops AND a.count IS NOT NULL RETURN a AS b, a AS t
  }
  // include queries/measure
  RETURN b, t.action AS action, count, value
}
RETURN collect([b.key, b.text, action, count, value]) AS children
