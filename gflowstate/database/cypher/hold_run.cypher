// Writing first takes the node's lock, so the version that is read stays true until the commit.
MATCH (r:GFlowRun {graph: $graph})
SET r.held = true
REMOVE r.held
RETURN properties(r) AS run
