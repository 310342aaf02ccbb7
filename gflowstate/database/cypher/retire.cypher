// The new version stops any reader or writer that is still at work on this graph.
MATCH (r:GFlowRun {graph: $graph})
SET r.status = 'deleting', r.version = -1
REMOVE r:Run, r.info
