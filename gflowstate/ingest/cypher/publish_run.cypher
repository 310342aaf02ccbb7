MATCH (r:GFlowRun {graph: $graph}) WHERE r.parent IS NULL SET r:Run
