// The samples with the highest loss (they can become the selection)
MATCH (s:Sample {graph: $graph})
WHERE s.id >= 0 AND $first <= s.iteration <= $last AND s.loss < Infinity
RETURN s.id AS sample, s.iteration AS iteration, s.loss AS loss, s.reward AS reward
ORDER BY loss DESC LIMIT 20
