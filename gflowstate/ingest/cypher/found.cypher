CALL () {
  UNWIND $found AS key
  MATCH (s:State {graph: $graph, key: key})
  RETURN collect(s) AS found
}
