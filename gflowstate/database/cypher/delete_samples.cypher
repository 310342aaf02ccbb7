MATCH (r:GFlowRun {graph: $graph, status: 'deleting'})
MATCH (s:Sample:GFlowNode {run: r.name}) USING INDEX s:Sample(run)
WITH s LIMIT $n
DETACH DELETE s
RETURN count(*) AS count
