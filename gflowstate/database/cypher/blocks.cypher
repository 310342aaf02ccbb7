MATCH (b:GFlowBlock) WHERE b.graph = $graph AND b.kind = $kind AND b.end > $after
WITH b ORDER BY b.graph, b.kind, b.end LIMIT $n
RETURN b.start AS start, b.end AS end, [part IN $parts | b[part]] AS parts
