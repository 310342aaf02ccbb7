// Gives each t that was taken in range its `count` and `value`.
// include queries/span
// Whole pages of entries are read from their summaries, and only the rest one by one.
WITH *, CASE WHEN hi - lo < $page THEN [] ELSE range(
  (lo + $page - 1) / $page, CASE WHEN hi < t.pages * $page THEN hi / $page ELSE t.pages END - 1
) END AS pages
WITH *,
  CASE WHEN pages = [] THEN range(lo, hi - 1) ELSE
    [i IN range(lo, pages[0] * $page - 1) | i] + [i IN range((pages[-1] + 1) * $page, hi - 1) | i]
  END AS rest,
  CASE WHEN hi - lo < size(its) THEN t.counts + coalesce(t.tail_counts, []) END AS counts,
  CASE WHEN $metric <> 'frequency' THEN t[$field] + coalesce(t['tail_' + $field], []) END AS logs,
  CASE WHEN pages <> [] THEN t.counts_pages END AS page_counts,
  CASE WHEN pages <> [] THEN t[$field + '_pages'] END AS summaries
// Unknown probabilities are NaN, which is not below Infinity.
WITH *,
  CASE WHEN counts IS NULL THEN t.count ELSE
    reduce(n = reduce(n = 0, i IN rest | n + counts[i]), page IN pages | n + page_counts[page])
  END AS count,
  [i IN rest WHERE logs[i] < Infinity | exp(logs[i])] AS ps,
  [page IN pages WHERE summaries[5 * page] > 0 | 5 * page] AS known
WITH *,
  reduce(n = size(ps), k IN known | n + summaries[k]) AS n,
  coalesce(ps[0], summaries[known[0] + 1]) AS shift
// Summing differences keeps the variance of a constant probability at exactly 0.
WITH *, CASE WHEN n > 0 THEN shift + reduce(
  sum = reduce(sum = 0.0, p IN ps | sum + (p - shift)),
  k IN known | sum + summaries[k] * (summaries[k + 1] - shift)
) / n END AS mean
WITH *, CASE
  WHEN $metric = 'frequency' THEN count
  WHEN $metric = 'probability' THEN mean
  WHEN n < 2 THEN null
  WHEN $metric = 'variance' THEN reduce(
    sum = reduce(sum = 0.0, p IN ps | sum + (p - mean) * (p - mean)),
    k IN known | sum + summaries[k + 2] + summaries[k] * (summaries[k + 1] - mean) ^ 2
  ) / n
  WHEN logs[lo] < Infinity AND logs[hi - 1] < Infinity THEN exp(logs[hi - 1]) - exp(logs[lo])
  ELSE [xs IN [[x IN logs[lo..hi] WHERE x < Infinity]] | exp(xs[-1]) - exp(xs[0])][0]
END AS value
