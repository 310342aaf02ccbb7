MATCH (s:Sample) WHERE s.graph = $graph AND s.id >= $start
WITH s, s.id AS position ORDER BY s.graph, s.id LIMIT $n
DETACH DELETE s
RETURN count(*) AS count, max(position) AS reached
