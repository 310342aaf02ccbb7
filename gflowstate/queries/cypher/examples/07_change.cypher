// The moves whose probability changed most over the whole run
MATCH (a:State {run: $run})-[t:TRANSITION]->(b) WHERE t.count > 1
WITH a, t, b, exp(t.log_pf[-1]) - exp(t.log_pf[0]) AS change WHERE abs(change) < Infinity
RETURN a.text AS source, t.action AS action, b.text AS target, change
ORDER BY abs(change) DESC, source, target LIMIT 20
