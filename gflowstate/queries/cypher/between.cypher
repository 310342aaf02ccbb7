// Entries lo to hi (excluded) of `its` lie in range. Each reduce is a binary search.
WITH *,
  CASE WHEN its[0] >= $first THEN 0 ELSE
    reduce(at = 0, half IN $halves | CASE WHEN its[at + half - 1] < $first THEN at + half ELSE at END)
  END AS lo,
  CASE WHEN its[-1] <= $last THEN size(its) ELSE
    reduce(at = 0, half IN $halves | CASE WHEN its[at + half - 1] <= $last THEN at + half ELSE at END)
  END AS hi
