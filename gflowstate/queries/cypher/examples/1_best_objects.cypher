// The best objects in range, and when each was first sampled
// `graph` and `id` let Neo4j use its index; {run: $run} alone also works, by scanning.
MATCH (s:Sample {graph: $graph})-[:ENDS_AT]->(object:State)
WHERE s.id >= 0 AND $first <= s.iteration <= $last AND s.log_reward < Infinity
RETURN object.text AS state, max(s.reward) AS reward, min(s.iteration) AS first_seen,
  count(*) AS samples
ORDER BY reward DESC, first_seen LIMIT 20
