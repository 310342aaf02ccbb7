MATCH (r:GFlowRun {graph: $graph}) SET r.refits = coalesce(r.refits, 0) + 1
WITH r
// include database/delete_blocks
