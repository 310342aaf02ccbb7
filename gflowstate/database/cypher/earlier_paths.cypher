MATCH (s:Sample) WHERE s.graph = $graph AND $start <= s.id < $end
WITH s ORDER BY s.id
RETURN collect(COLLECT {
  UNWIND s.path AS key
  MATCH (state:State {graph: $graph, key: key})
  RETURN state.text
}) AS paths
