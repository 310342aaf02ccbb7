MATCH (b:GFlowBlock) WHERE b.graph = $graph AND b.name STARTS WITH $prefix AND NOT b.name IN $kept
DELETE b
