// The moves out of the source, with their latest probabilities
MATCH (:State {run: $run, text: $source})-[t:TRANSITION]->(b)
RETURN b.text AS state, t.action AS action, t.count AS steps, exp(t.log_pf[-1]) AS probability
ORDER BY steps DESC, state, action
