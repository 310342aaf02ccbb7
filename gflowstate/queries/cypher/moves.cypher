UNWIND $samples AS id
MATCH (s:Sample:GFlowNode {run: $run, id: id}) USING INDEX s:Sample(run, id)
RETURN collect(s.moves) AS rows
