// The states where trajectories stop most often
MATCH (s:State {run: $run}) WHERE s.count IS NOT NULL
RETURN s.text AS state, s.count AS stops, exp(s.log_pf[-1]) AS latest_probability
ORDER BY stops DESC, state LIMIT 20
