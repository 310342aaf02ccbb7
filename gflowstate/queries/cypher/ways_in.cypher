// The ways between the given states that are one move or one chain. They are walked backwards,
// since a state can have very many children and seldom has many parents.
UNWIND $keys AS key
MATCH (b:State {graph: $graph, key: key})<-[t:TRANSITION]-(parent)
MATCH (parent) ((s)<-[:TRANSITION]-(earlier) WHERE
  // include queries/is_link
)* (a)
WITH b, t, parent, earlier, a.key AS start WHERE start IN $keys
// include queries/span
RETURN collect(reverse([b.key, parent.key] + [state IN earlier | state.key])) AS paths
