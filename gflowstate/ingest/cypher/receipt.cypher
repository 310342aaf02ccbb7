// The plan does not depend on the size of the graph, which a large import keeps changing.
CYPHER replan=skip
// No row goes on if this transaction has run before, or if another command has changed the run.
MATCH (r:GFlowRun {graph: $graph})
WHERE r.version = $version AND NOT EXISTS { (:GFlowReceipt {id: $receipt}) }
CREATE (:GFlowReceipt {id: $receipt, graph: $graph})
WITH $run AS run
