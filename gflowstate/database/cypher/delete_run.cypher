MATCH (r:GFlowRun {graph: $graph}) DETACH DELETE r
