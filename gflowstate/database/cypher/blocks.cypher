UNWIND $names AS name
MATCH (b:GFlowBlock {graph: $graph, name: name})
RETURN name, b.data AS data
