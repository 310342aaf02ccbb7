// include database/pairs
WITH t, pair[2] AS properties, pair[3] AS endings, a = b AS is_stop,
  coalesce(t.tail_samples, []) + pair[4] AS taken_by
SET t += CASE
  WHEN is_stop THEN {}
  WHEN $fold THEN {samples: t.samples + taken_by, tail_samples: null}
  ELSE {tail_samples: taken_by}
END
SET t += properties
WITH t, endings
UNWIND endings AS ending
WITH t, ending[0] AS name, ending[1] AS kept, ending[2] AS more, coalesce(t[ending[0]], []) AS old
// Only a `_counts` list can be too short.
SET t[name] = old[..kept] + [i IN range(size(old), kept - 1) | -1] + more
