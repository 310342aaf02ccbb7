MATCH (n:GFlowBlock|GFlowReceipt|GFlowPage) WHERE n.graph = $graph
CALL (n) { DELETE n } IN TRANSACTIONS OF 10 ROWS
