MATCH (r:GFlowRun {graph: $graph, status: 'deleting'})
MATCH (s:State:GFlowNode {run: r.name}) USING INDEX s:State(run)
WITH s LIMIT $n
DETACH DELETE s
RETURN count(*) AS count
