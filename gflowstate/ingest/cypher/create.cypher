// Relationships name their ends by their places in `states`, which spares two index seeks each.
CALL () {
  UNWIND range(0, size($keys) - 1) AS i
  CREATE (s:State {graph: $graph, key: $keys[i], run: $run, text: $texts[i]})
  RETURN collect(s) AS created
}
CALL () {
  UNWIND $found AS key
  MATCH (s:State {graph: $graph, key: key})
  RETURN collect(s) AS found
}
WITH created + found AS states
CALL (states) {
  UNWIND $moves AS move
  WITH move, states[move[0]] AS a, states[move[1]] AS b
  CREATE (a)-[t:TRANSITION]->(b)
  SET t = move[2]
}
CALL (states) {
  UNWIND $stops AS stop
  WITH stop, states[stop[0]] AS s
  SET s += stop[1]
}
CALL (states) {
  UNWIND $samples AS sample
  WITH sample, states[sample[0]] AS object
  CREATE (s:Sample)-[:ENDS_AT]->(object)
  SET s = sample[1]
}
