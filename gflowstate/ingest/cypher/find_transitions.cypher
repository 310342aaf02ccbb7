// pair[3] is the earliest new iteration. Whole pages and tail entries before it stay as they are.
// include database/pairs
WITH pair, t, coalesce(t.pages, 0) AS pages, t.iterations_pages AS ends,
  coalesce(t.tail_iterations, []) AS tail
RETURN pair[2] AS number, t.count AS count, pages, size(tail) AS tail,
  pair[3] > coalesce(ends, t.iterations)[-1] AS follows,
  size([page IN range(0, pages - 1) WHERE ends[2 * page + 1] < pair[3]]) AS kept_pages,
  size([i IN tail WHERE i < pair[3]]) AS kept_tail
