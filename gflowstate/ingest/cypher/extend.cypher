// Replaces each history's entries from iteration $since on.
// include ingest/receipt
// include database/transitions
WITH t, i, $starts[i] AS lo, $starts[i + 1] AS hi, coalesce(t.iterations, []) AS old
WITH *, CASE WHEN old[-1] < $since THEN size(old) ELSE size([x IN old WHERE x < $since]) END AS kept
SET t.action = $actions[i], t.count = $totals[i],
  t.iterations = old[..kept] + $iterations[lo..hi],
  t.counts = coalesce(t.counts[..kept], []) + $counts[lo..hi],
  t.log_pf = coalesce(t.log_pf[..kept], []) + $log_pf[lo..hi],
  t.log_pb = coalesce(t.log_pb[..kept], []) + $log_pb[lo..hi]
