UNWIND $graphs AS graph
MATCH (b:GFlowBlock {graph: graph, name: $name})
RETURN graph, b.data AS data
