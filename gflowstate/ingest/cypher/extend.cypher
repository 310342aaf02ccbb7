// include database/pairs
WITH t, pair[3] AS properties, a = b AS is_stop, coalesce(t.tail_samples, []) + pair[4] AS taken_by
SET t += CASE
  WHEN is_stop THEN {}
  WHEN $fold THEN {samples: t.samples + taken_by, tail_samples: null}
  ELSE {tail_samples: taken_by}
END
SET t += properties
