// Gives each t that was taken in range its `count` and `value`.
// A long history's lists are never read: Neo4j would load them whole. Pages that lie within the
// range are known from their summaries, and the others are opened.
WITH *, coalesce(t.iterations_pages, []) AS ends,
  CASE WHEN $metric <> 'frequency' THEN t[$field + '_pages'] END AS summaries
WITH *, [page IN range(0, size(ends) / 2 - 1)
  WHERE ends[2 * page + 1] >= $first AND ends[2 * page] <= $last] AS touched
// A change needs the first and the last known entry, so pages that surely hold one are opened too.
WITH *, [page IN CASE $metric WHEN 'change' THEN touched ELSE [] END WHERE summaries[5 * page] >=
  CASE WHEN ends[2 * page] >= $first AND ends[2 * page + 1] <= $last THEN 1 ELSE $page END] AS sure
WITH *, CASE WHEN sure <> [] THEN range(sure[0] + 1, sure[-1] - 1) WHEN touched = [] THEN [] ELSE range(
  touched[0] + toInteger(ends[2 * touched[0]] < $first),
  touched[-1] - toInteger(ends[2 * touched[-1] + 1] > $last)
) END AS closed
WITH *, CASE WHEN ends = [] THEN [t] ELSE COLLECT {
  UNWIND [page IN touched WHERE closed = [] OR page < closed[0] OR page > closed[-1]] AS number
  MATCH (p:GFlowPage {graph: $graph, origin: t.origin, number: number})
  RETURN p ORDER BY number
} END AS opened
WITH *, CASE WHEN closed <> [] THEN t.counts_pages END AS page_counts,
  reduce(xs = [], p IN opened | xs + p.iterations) + coalesce(t.tail_iterations, []) AS its,
  reduce(xs = [], p IN opened | xs + p.counts) + coalesce(t.tail_counts, []) AS counts,
  CASE WHEN $metric <> 'frequency' THEN
    reduce(xs = [], p IN opened | xs + p[$field]) + coalesce(t['tail_' + $field], [])
  END AS logs
// include queries/between
// Unknown probabilities are NaN, which is not below Infinity.
WITH *,
  reduce(n = reduce(n = 0, x IN counts[lo..hi] | n + x), page IN closed | n + page_counts[page]) AS count,
  [x IN logs[lo..hi] WHERE x < Infinity | exp(x)] AS ps,
  [page IN closed WHERE summaries[5 * page] > 0 | 5 * page] AS known
WHERE count > 0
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
  WHEN $metric = 'change' THEN ps[-1] - ps[0]
  ELSE reduce(
    sum = reduce(sum = 0.0, p IN ps | sum + (p - mean) * (p - mean)),
    k IN known | sum + summaries[k + 2] + summaries[k] * (summaries[k + 1] - mean) ^ 2
  ) / n
END AS value
