// For entry i of $ids, $sources and $targets, `t` is what holds the history: the relationship, or
// for a stop, whose target is null, the state.
// include database/found
UNWIND range(0, size($ids) - 1) AS i
WITH i, found[$sources[i]] AS a, found[$targets[i]] AS b
OPTIONAL MATCH (a)-[move:TRANSITION {id: $ids[i]}]->(b)
WITH i, CASE WHEN b IS NULL THEN a ELSE move END AS t
