MATCH (r:GFlowRun {long_texts: true}) RETURN r.name AS name LIMIT 1
