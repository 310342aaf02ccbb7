// include queries/measure
WITH a, b, t, count, value WHERE value < Infinity
WITH * ORDER BY value * $sign, t.origin LIMIT $limit
// include queries/ranked_row
