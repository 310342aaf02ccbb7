// A chain link has one parent and one child, and no sample ends there.
UNWIND $keys AS key
MATCH (s:State {graph: $graph, key: key})
WHERE
  // include queries/is_link
RETURN collect(key) AS keys
