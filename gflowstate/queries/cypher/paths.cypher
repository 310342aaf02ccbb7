UNWIND $samples AS id
MATCH (s:Sample {graph: $graph, id: id})
RETURN collect(s.path) AS rows
