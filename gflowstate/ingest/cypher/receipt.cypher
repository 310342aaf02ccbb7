// No row comes back if another command has changed the run.
MATCH (r:GFlowRun {graph: $graph}) WHERE r.version = $version
WITH toString($graph) + ' ' + toString($version) + ' ' + toString($number) AS id
WITH id, NOT EXISTS { (:GFlowReceipt {id: id}) } AS is_new
MERGE (receipt:GFlowReceipt {id: id}) ON CREATE SET receipt.graph = $graph
RETURN is_new
