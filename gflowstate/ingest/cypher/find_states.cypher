UNWIND $keys AS key
MATCH (s:State {graph: $graph, key: key})
RETURN collect(key) AS keys,
  collect(CASE WHEN COUNT { (s)<-[:ENDS_AT]-() } > 0 THEN key END) AS objects
