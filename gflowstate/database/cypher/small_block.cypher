MATCH (b:GFlowBlock {graph: $graph, kind: $kind, end: $end})
WHERE b.end - b.start < 1000 AND b.bytes < 200000
RETURN b.start AS start, [part IN $parts | b[part]] AS parts
