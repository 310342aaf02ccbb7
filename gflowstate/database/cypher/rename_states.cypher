// include database/next_states
SET s.run = $run
WITH s, position
CALL (s) {
  MATCH (s)-[t:TRANSITION]->() SET t.run = $run
}
RETURN count(*) AS count, max(position) AS reached
