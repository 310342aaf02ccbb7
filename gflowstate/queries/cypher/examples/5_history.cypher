// The probability of the most taken first move, by iteration
MATCH (:State {graph: $graph, key: $root})-[t:TRANSITION]->(b:State)
WITH t, b ORDER BY t.count DESC LIMIT 1
// A long history that was appended to keeps its newest entries in the tail_ lists.
WITH b, t.iterations + coalesce(t.tail_iterations, []) AS iterations,
  t.log_pf + coalesce(t.tail_log_pf, []) AS log_pf
UNWIND range(0, size(iterations) - 1) AS i
WITH b, iterations[i] AS iteration, exp(log_pf[i]) AS probability
WHERE $first <= iteration <= $last
RETURN b.text AS target, iteration, probability
