MATCH (r:GFlowRun) WHERE $name IS NULL OR r.name = $name RETURN properties(r) AS run
