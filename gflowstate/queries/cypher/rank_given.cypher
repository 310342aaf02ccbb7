// For histories that the graph does not hold: of chains, merged states, or another version.
UNWIND range(0, size($starts) - 2) AS i
WITH i, $starts[i] AS start, $starts[i + 1] AS end
WITH i, {
  iterations: $iterations[start..end], counts: $counts[start..end],
  log_pf: $logs[start..end], log_pb: $logs[start..end]
} AS t
// include queries/ranked
