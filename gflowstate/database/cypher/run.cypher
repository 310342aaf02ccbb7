MATCH (r:GFlowRun {name: $name}) RETURN properties(r) AS run
