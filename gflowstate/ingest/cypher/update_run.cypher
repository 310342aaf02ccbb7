MATCH (r:GFlowRun {graph: $graph}) SET r += $changes
