// The best sample's trajectory, step by step
MATCH (s:Sample {run: $run})-[:ENDS_AT]->(object)
WHERE $first <= s.iteration <= $last AND s.log_reward < Infinity
WITH s, object ORDER BY s.log_reward DESC, s.id LIMIT 1
WITH reduce(way = [{state: object, action: object.action}], i IN range(size(s.moves) - 1, 0, -1) |
  [b IN [way[0].state] | [(a)-[t {id: s.moves[i]}]->(b) | {state: a, action: t.action}][0]] + way
) AS way
UNWIND range(0, size(way) - 1) AS step
RETURN step, way[step].state.text AS state, way[step].action AS action
