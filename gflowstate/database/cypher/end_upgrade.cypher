MATCH (r:GFlowRun {graph: $graph}) SET r.upgrading = false
