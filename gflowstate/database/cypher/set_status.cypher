MATCH (r:GFlowRun {graph: $graph}) SET r.status = $status
