// include ingest/receipt
// include database/found
UNWIND range(0, size($objects) - 1) AS i
WITH i, found[$objects[i]] AS object
CREATE (s:Sample:GFlowNode {
  run: $run, id: $first + i, iteration: $iteration[i], reward: $reward[i],
  log_reward: $log_reward[i], loss: $loss[i], log_pf: $log_pf[i], log_pb: $log_pb[i],
  moves: $moves[$starts[i]..$starts[i + 1]]
})-[:ENDS_AT]->(object)
WITH s, $further[i] AS further WHERE further IS NOT NULL
SET s += further
