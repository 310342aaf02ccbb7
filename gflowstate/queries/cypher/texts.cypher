UNWIND $keys AS key
MATCH (s:State {graph: $graph, key: key})
RETURN collect(key) AS keys, collect(s.text) AS texts
