// The samples with the highest loss (they can become the selection)
MATCH (s:Sample {run: $run})
WHERE $first <= s.iteration <= $last AND s.loss < Infinity
RETURN s.id AS sample, s.iteration AS iteration, s.loss AS loss, s.reward AS reward
ORDER BY loss DESC, sample LIMIT 20
