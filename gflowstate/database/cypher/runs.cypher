MATCH (r:GFlowRun) RETURN properties(r) AS run
