// Relationships name their ends by their places in `states`, which spares two index seeks each.
// Values come in columns, which are quicker to send and to read than maps.
CALL () {
  UNWIND range(0, size($keys) - 1) AS i
  CREATE (s:State {graph: $graph, key: $keys[i], run: $run, text: $texts[i]})
  RETURN collect(s) AS created
}
// include ingest/found
WITH CASE WHEN found = [] THEN created ELSE found END AS states
UNWIND range(0, size($sources) - 1) AS i
WITH i, states[$sources[i]] AS a, states[$targets[i]] AS b, $starts[i] AS lo, $starts[i + 1] AS hi
CREATE (a)-[:TRANSITION {
  run: $run, action: $actions[i], count: $totals[i], iterations: $iterations[lo..hi],
  counts: $counts[lo..hi], log_pf: $log_pf[lo..hi], log_pb: $log_pb[lo..hi]
}]->(b)
