MATCH (s:Sample) WHERE s.graph = $graph AND s.id IS NOT NULL
WITH s LIMIT $n
DETACH DELETE s
RETURN count(*) AS count
