// The samples that took each transition. For a stop, those that end at its state.
// include database/pairs
RETURN CASE WHEN a = b THEN [(s:Sample)-[:ENDS_AT]->(a) | s.id]
  ELSE t.samples + coalesce(t.tail_samples, []) END AS samples
