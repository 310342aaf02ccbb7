// Stores what queries read in place of a repeated transition's lists: a short history's extremes,
// or a long one's entries again, a node to a page. pair[2] is the first page that has changed.
// include database/pairs
WITH t, pair[2] AS changed, t.iterations AS its, t.counts AS counts, t.log_pf AS pf, t.log_pb AS pb
WITH *, [xs IN CASE WHEN t.pages IS NULL THEN [pf, pb] END | {
  low: exp(reduce(low = Infinity, x IN xs | CASE WHEN x < low THEN x ELSE low END)),
  high: exp(reduce(high = -Infinity, x IN xs | CASE WHEN x > high THEN x ELSE high END))
}] AS extremes
WITH *, extremes[0] AS f, extremes[1] AS b
SET t.forward_low = f.low, t.forward_high = f.high, t.forward_spread = f.high - f.low,
  t.backward_low = b.low, t.backward_high = b.high, t.backward_spread = b.high - b.low
WITH * WHERE extremes IS NULL
UNWIND range(changed, (size(its) - 1) / $page) AS number
WITH *, number * $page AS lo, (number + 1) * $page AS hi
MERGE (p:GFlowPage {graph: $graph, origin: t.origin, number: number})
SET p.iterations = its[lo..hi], p.counts = counts[lo..hi], p.log_pf = pf[lo..hi], p.log_pb = pb[lo..hi]
