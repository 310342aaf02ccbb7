// include queries/repeated
// include queries/measure
WITH a.key AS source, b.key AS target, count, value WHERE value < Infinity
RETURN collect(source) AS source_key, collect(target) AS target_key, collect(count) AS count,
  collect(value) AS value
