MATCH (r:GFlowRun {graph: $graph}) WHERE r.version >= 0
MERGE (b:GFlowBlock {graph: $graph, name: $name})
SET b.data = $data
