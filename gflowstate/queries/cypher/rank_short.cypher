// Transitions taken more than once have `first` and `last`, and are indexed. Those with too few
// iterations for a page are most of them in a sparse run, so they are measured in the fewest steps.
CALL () {
  MATCH (a)-[t:TRANSITION]->(b) USING INDEX t:TRANSITION(graph, last)
  WHERE t.graph = $graph AND t.last >= $first
  RETURN a, b, t
  UNION ALL
  MATCH (t:State) USING INDEX t:State(graph, last)
  WHERE $stops AND t.graph = $graph AND t.last >= $first
  RETURN t AS a, t AS b, t
}
// Only those whose bound can beat the bar are measured.
WITH a, b, t, t[$bound] * $scale AS bound WHERE bound <= $bar
WITH a, b, t WHERE bound < $bar OR t.origin < $origin
WITH a, b, t WHERE t.pages IS NULL AND t.first <= $last
WITH a, b, t, t.iterations AS its
WITH a, b, t, [i IN range(0, size(its) - 1) WHERE its[i] >= $first AND its[i] <= $last] AS entries
WHERE size(entries) >= CASE WHEN $metric IN ['variance', 'change'] THEN 2 ELSE 1 END
WITH a, b, t, entries, t[CASE $metric WHEN 'frequency' THEN 'counts' ELSE $field END] AS xs
WITH a, b, t, entries, [i IN entries WHERE xs[i] < Infinity |
  CASE $metric WHEN 'frequency' THEN xs[i] ELSE exp(xs[i]) END] AS ps
WITH a, b, t, entries, ps, reduce(sum = 0.0, p IN ps | sum + (p - ps[0])) AS shifted
WHERE size(ps) > 0
WITH a, b, t, entries, CASE
  WHEN $metric = 'frequency' THEN ps[0] * size(ps) + shifted
  WHEN $metric = 'probability' THEN ps[0] + shifted / size(ps)
  WHEN size(ps) < 2 THEN null
  WHEN $metric = 'change' THEN ps[-1] - ps[0]
  ELSE reduce(sum = 0.0, p IN ps | sum + (p - ps[0] - shifted / size(ps)) ^ 2) / size(ps)
END AS value
WHERE value < Infinity
WITH a, b, t, entries, value ORDER BY value * $sign, t.origin LIMIT $limit
WITH a, b, t, value, reduce(n = 0, i IN entries | n + t.counts[i]) AS count
// include queries/ranked_row
