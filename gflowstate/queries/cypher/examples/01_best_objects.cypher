// The best objects in range, and when each was first sampled
MATCH (s:Sample {run: $run})-[:ENDS_AT]->(object:State)
WHERE $first <= s.iteration <= $last AND s.log_reward < Infinity
RETURN object.text AS state, max(s.reward) AS reward, min(s.iteration) AS first_seen,
  count(*) AS samples
ORDER BY reward DESC, first_seen, state LIMIT 20
