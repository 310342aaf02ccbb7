MATCH (r:GFlowRun {graph: $graph}) SET r.refits = coalesce(r.refits, 0) + 1
