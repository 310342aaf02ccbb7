UNWIND $graphs AS graph
UNWIND $names AS name
MATCH (b:GFlowBlock {graph: graph, name: name}) WHERE b.data IS NOT NULL
RETURN graph, name, b.data AS data
