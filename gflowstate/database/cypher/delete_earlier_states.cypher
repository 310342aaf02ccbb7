MATCH (s:State) WHERE s.graph = $graph AND s.key IS NOT NULL
WITH s LIMIT $n
DETACH DELETE s
RETURN count(*) AS count
