MATCH (r:GFlowRun {graph: $graph}) WHERE r.status <> 'deleting'
MERGE (b:GFlowBlock {graph: $graph, name: $name})
SET b.data = $data
