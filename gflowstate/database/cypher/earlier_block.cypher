MATCH (b:GFlowBlock {graph: $graph, kind: $kind, start: $start})
RETURN b.end AS end, [part IN $parts | b[part]] AS parts
