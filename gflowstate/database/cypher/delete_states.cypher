// include database/next_states
DETACH DELETE s
RETURN count(*) AS count, max(position) AS reached
