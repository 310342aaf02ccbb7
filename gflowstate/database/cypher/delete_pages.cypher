MATCH (p:GFlowPage) WHERE p.graph = $graph AND p.origin IS NOT NULL AND p.number IS NOT NULL
WITH p LIMIT 5000
DELETE p
RETURN count(*) AS count
