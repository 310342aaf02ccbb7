// include database/next_samples
DETACH DELETE s
RETURN count(*) AS count, max(position) AS reached
