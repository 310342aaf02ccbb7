// include ingest/found
UNWIND range(0, size($objects) - 1) AS i
WITH i, found[$objects[i]] AS object
CREATE (s:Sample {
  graph: $graph, id: $first + i, run: $run, iteration: $iteration[i], reward: $reward[i],
  log_reward: $log_reward[i], loss: $loss[i], log_pf: $log_pf[i], log_pb: $log_pb[i],
  path: $visits[$path_starts[i]..$path_starts[i + 1]],
  actions: CASE WHEN $labelled[i] THEN
    [code IN $label_codes[$label_starts[i]..$label_starts[i + 1]] | $labels[code]]
  END
})-[:ENDS_AT]->(object)
WITH s, $further[i] AS further WHERE further IS NOT NULL
SET s += further
