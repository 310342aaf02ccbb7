// Keeps each t that was taken in range.
WITH *, CASE WHEN t.tail_iterations IS NULL THEN t.iterations ELSE t.iterations + t.tail_iterations END AS its
// include queries/between
WHERE hi > lo
