// The transition metrics. Each `t` with the four lists gets its `count` and `value` in range.
WITH *, t.iterations AS its
WITH *,
  CASE WHEN its[0] >= $first THEN 0 ELSE size([x IN its WHERE x < $first]) END AS lo,
  CASE WHEN its[-1] <= $last THEN size(its) ELSE size([x IN its WHERE x <= $last]) END AS hi
WHERE hi > lo
// Unknown probabilities are NaN, which is not below Infinity.
WITH *, reduce(n = 0, x IN t.counts[lo..hi] | n + x) AS count,
  [x IN CASE WHEN $metric <> 'frequency' THEN t[$field][lo..hi] END WHERE x < Infinity | exp(x)] AS ps
// Summing differences keeps the variance of a constant probability at exactly 0.
WITH *, ps[0] AS shift
WITH *, shift + reduce(sum = 0.0, p IN ps | sum + (p - shift)) / toFloat(size(ps)) AS mean
WITH *, CASE
  WHEN $metric = 'frequency' THEN count
  WHEN $metric = 'probability' THEN mean
  WHEN size(ps) < 2 THEN null
  WHEN $metric = 'change' THEN ps[-1] - ps[0]
  ELSE reduce(sum = 0.0, p IN ps | sum + (p - mean) * (p - mean)) / size(ps)
END AS value
