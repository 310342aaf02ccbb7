// The summaries of long histories, and their tails, which have none.
CALL () {
  MATCH (a)-[t:TRANSITION]->(b) WHERE t.graph = $graph AND t.pages > 0
  RETURN a, b, t
  UNION ALL
  MATCH (s:State) USING INDEX s:State(graph, last)
  WHERE $stops AND s.graph = $graph AND s.last IS NOT NULL AND s.pages > 0
  RETURN s AS a, s AS b, s AS t
}
RETURN collect([
  a.key, b.key, t.origin, t.iterations_pages, t.counts_pages, t[$field + '_pages'],
  t.tail_iterations, t.tail_counts, t['tail_' + $field]
]) AS histories
