// Transitions taken only once, by one of these samples.
UNWIND $samples AS id
MATCH (s:Sample {graph: $graph, id: id})
WITH id, s.path AS path
UNWIND range(0, size(path) - CASE WHEN $stops THEN 1 ELSE 2 END) AS i
WITH DISTINCT [path[i], coalesce(path[i + 1], path[i]), id] AS pair
// include database/pair
WITH a, b, t WHERE t.origin / $steps = pair[2] AND t.last IS NULL
// include queries/best
