MATCH (s:State) WHERE s.graph = $graph AND s.key >= $start
WITH s, s.key AS position ORDER BY s.graph, s.key LIMIT $n
DETACH DELETE s
RETURN count(*) AS count, max(position) AS reached
