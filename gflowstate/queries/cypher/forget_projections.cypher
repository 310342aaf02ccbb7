MATCH (r:GFlowRun {graph: $graph})
SET r.refits = r.refits + 1
WITH r
MATCH (b:GFlowBlock) WHERE b.graph = $graph AND b.kind STARTS WITH 'projection' AND b.end IS NOT NULL
DELETE b
