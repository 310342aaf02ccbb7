// The first three moves from the source, as a graph
MATCH path = (:State {run: $run, text: $source})-[:TRANSITION]->{1,3}(:State)
RETURN path LIMIT 30
