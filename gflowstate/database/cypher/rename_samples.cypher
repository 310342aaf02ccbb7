// include database/next_samples
SET s.run = $run
RETURN count(*) AS count, max(position) AS reached
