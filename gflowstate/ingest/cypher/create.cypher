// include ingest/receipt
// GFlowNode tells these nodes from another program's, which must never be changed or deleted.
CALL (run) {
  UNWIND $texts AS text
  CREATE (s:State:GFlowNode {run: run, text: text})
  RETURN collect(s) AS created
}
// include database/found
WITH run, CASE WHEN found = [] THEN created ELSE found END AS states
// Relationships name their ends by their places in `states`, which spares two index seeks each.
// Values come in columns, which are quicker to send and to read than maps.
CALL (run, states) {
  UNWIND range(0, size($ids) - 1) AS i
  WITH i, states[$sources[i]] AS a, states[$targets[i]] AS b, $starts[i] AS lo, $starts[i + 1] AS hi
  CREATE (a)-[:TRANSITION {
    run: run, id: $ids[i], action: $actions[i], count: $totals[i], iterations: $iterations[lo..hi],
    counts: $counts[lo..hi], log_pf: $log_pf[lo..hi], log_pb: $log_pb[lo..hi]
  }]->(b)
}
UNWIND $needed AS i
RETURN collect(elementId(states[i])) AS ids
