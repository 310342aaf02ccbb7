// Replaces the blocks of its kind that it overlaps.
MATCH (r:GFlowRun {graph: $graph}) WHERE r.status <> 'deleting'
CALL () {
  MATCH (old:GFlowBlock) WHERE old.graph = $graph AND old.kind = $kind AND old.end > $start
  DELETE old
}
CREATE (b:GFlowBlock {graph: $graph, kind: $kind, start: $start, end: $end})
SET b += $parts
