MATCH (r:GFlowRun {graph: $graph}) RETURN r.version AS version
