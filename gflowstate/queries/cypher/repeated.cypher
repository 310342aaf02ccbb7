// Transitions taken more than once have `first` and `last`, and are indexed.
CALL () {
  MATCH (a)-[t:TRANSITION]->(b)
  WHERE t.graph = $graph AND t.last >= $first AND t.first <= $last
  RETURN a, b, t
  UNION ALL
  MATCH (s:State) USING INDEX s:State(graph, last)
  WHERE $stops AND s.graph = $graph AND s.last >= $first AND s.first <= $last
  RETURN s AS a, s AS b, s AS t
}
