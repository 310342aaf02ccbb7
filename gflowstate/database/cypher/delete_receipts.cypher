MATCH (r:GFlowReceipt {graph: $graph}) DELETE r
