// The probability of the most taken first move, by iteration
MATCH (:State {run: $run, text: $source})-[t:TRANSITION]->(b)
WITH t, b ORDER BY t.count DESC, b.text LIMIT 1
WITH b, t.iterations AS iterations, t.log_pf AS log_pf
UNWIND range(0, size(iterations) - 1) AS i
WITH b, iterations[i] AS iteration, exp(log_pf[i]) AS probability
WHERE $first <= iteration <= $last
RETURN b.text AS target, iteration, probability
