// include database/pairs
// include queries/span
RETURN pair[0] AS source, pair[1] AS target, its[lo..hi] AS iterations,
  [name IN $lists | (t[name] + coalesce(t['tail_' + name], []))[lo..hi]] AS lists
