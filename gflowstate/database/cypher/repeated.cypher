// The two keys and the count of each move and stop that was taken more than once.
CALL () {
  MATCH (a)-[t:TRANSITION]->(b) WHERE t.graph = $graph AND t.last IS NOT NULL
  RETURN a, b, t
  UNION ALL
  MATCH (t:State) USING INDEX t:State(graph, last) WHERE t.graph = $graph AND t.last IS NOT NULL
  RETURN t AS a, t AS b, t
}
RETURN collect(a.key) AS sources, collect(b.key) AS targets, collect(t.count) AS counts
