// include database/pairs
WITH pair, t, t.iterations AS iterations
RETURN pair[2] AS number, t.count AS count, size(iterations) AS size, iterations[-1] AS end,
  [name IN $lists | t['tail_' + name]] AS tail
