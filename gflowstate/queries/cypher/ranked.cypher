// include queries/measure
WITH i, count, value ORDER BY value * $sign, i
RETURN collect([i, count, value]) AS rows
