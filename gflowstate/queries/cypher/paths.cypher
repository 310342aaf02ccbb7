UNWIND $samples AS id
MATCH (s:Sample {graph: $graph, id: id})
RETURN collect(s.id) AS ids, collect(s.path) AS paths
