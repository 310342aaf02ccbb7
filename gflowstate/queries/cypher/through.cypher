// A trajectory through a state either leaves it or ends there.
UNWIND $keys AS key
MATCH (a:State {graph: $graph, key: key})-[t:TRANSITION]->()
RETURN collect(t.samples + coalesce(t.tail_samples, [])) AS samples
