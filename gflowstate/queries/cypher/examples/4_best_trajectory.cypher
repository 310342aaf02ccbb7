// The trajectory of the best sample, as a graph
MATCH (s:Sample {graph: $graph})
WHERE s.id >= 0 AND $first <= s.iteration <= $last AND s.log_reward < Infinity
WITH s.path AS keys ORDER BY s.log_reward DESC, s.id LIMIT 1
UNWIND range(1, size(keys) - 1) AS i
MATCH (a:State {graph: $graph, key: keys[i - 1]})
MATCH move = (a)-[:TRANSITION]->(:State {key: keys[i]})
RETURN i AS step, move ORDER BY step
