MATCH (b:GFlowBlock) WHERE b.graph = $graph AND b.kind IS NOT NULL AND b.end IS NOT NULL
WITH b LIMIT 20
DETACH DELETE b
RETURN count(*) AS count
