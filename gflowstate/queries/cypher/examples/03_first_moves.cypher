// The first three moves of the most travelled ways, as a graph
MATCH path = (:State {run: $run, text: $source})-[moves:TRANSITION]->{1,3}(last:State)
RETURN path ORDER BY size(moves) DESC, moves[-1].count DESC, last.text LIMIT 4
