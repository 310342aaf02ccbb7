// Relationships name their ends by their places in `states`, which spares two index seeks each.
// What is most numerous comes in columns, which are quicker to send and to read than maps.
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
  UNWIND range(0, size($once_source) - 1) AS i
  WITH i, states[$once_source[i]] AS a, states[$once_target[i]] AS b
  CREATE (a)-[:TRANSITION {
    run: $run, action: $once_action[i], count: 1, origin: $once_origin[i], samples: [$once_sample[i]],
    iterations: [$once_iteration[i]], counts: [1], log_pf: [$once_log_pf[i]], log_pb: [$once_log_pb[i]]
  }]->(b)
}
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
  UNWIND range(0, size($object) - 1) AS i
  WITH i, states[$object[i]] AS object
  CREATE (s:Sample {
    graph: $graph, id: $first_sample + i, run: $run, iteration: $iteration[i], reward: $reward[i],
    log_reward: $log_reward[i], loss: $loss[i], log_pf: $log_pf[i], log_pb: $log_pb[i],
    path: $visits[$starts[i]..$starts[i + 1]]
  })-[:ENDS_AT]->(object)
  WITH s, $metrics[i] AS metrics WHERE metrics IS NOT NULL
  SET s += metrics
}
