MATCH (a)-[t:TRANSITION]->(b)
WHERE t.graph = $graph AND t.last >= $first AND t.first <= $last
// include queries/measure
WITH a.key AS source, b.key AS target, count, value WHERE value < Infinity
RETURN collect(source) AS source_key, collect(target) AS target_key, collect(count) AS count,
  collect(value) AS value
