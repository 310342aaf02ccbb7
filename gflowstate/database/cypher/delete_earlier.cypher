// Formats 1 and 2 gave each node its graph's number, and could hold several graphs under one name.
MATCH (n:Sample|State|GFlowPage) WHERE n.graph = $graph
CALL (n) { DETACH DELETE n } IN TRANSACTIONS OF $n ROWS
