// include queries/measure
WITH a, b, t, count, value WHERE value < Infinity
WITH a, b, t, count, value, t.origin AS origin
ORDER BY value * $sign, origin, a.key, b.key LIMIT $limit
RETURN a.text AS source, b.text AS target, t.action AS action, count, value, origin,
  a.key AS source_key, b.key AS target_key
