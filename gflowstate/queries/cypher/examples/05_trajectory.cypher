// The best sample's trajectory, step by step
MATCH (s:Sample {run: $run})
WHERE $first <= s.iteration <= $last AND s.log_reward < Infinity
WITH s ORDER BY s.log_reward DESC, s.id LIMIT 1
UNWIND range(0, size(s.path) - 1) AS step
MATCH (state:State {graph: s.graph, key: s.path[step]})
RETURN step, state.text AS state, s.actions[step] AS action ORDER BY step
