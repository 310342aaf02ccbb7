// Where texts are not indexed, Neo4j passes over the hint and reads the run's states once.
MATCH (s:State:GFlowNode {run: $run}) USING INDEX s:State(run, text) WHERE s.text IN $texts
RETURN collect(s.text) AS texts, collect(elementId(s)) AS ids
