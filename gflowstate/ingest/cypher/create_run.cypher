MERGE (r:GFlowRun {graph: $run.graph}) ON CREATE SET r = $run
