CREATE CONSTRAINT gflowstate_run IF NOT EXISTS FOR (r:GFlowRun) REQUIRE r.graph IS UNIQUE;
CREATE CONSTRAINT gflowstate_lock IF NOT EXISTS FOR (l:GFlowLock) REQUIRE l.name IS UNIQUE;
CREATE INDEX gflowstate_state IF NOT EXISTS FOR (s:State) ON (s.graph, s.key);
CREATE INDEX gflowstate_sample IF NOT EXISTS FOR (s:Sample) ON (s.graph, s.id);
CREATE INDEX gflowstate_block IF NOT EXISTS FOR (b:GFlowBlock) ON (b.graph, b.kind, b.end);
CREATE INDEX gflowstate_page IF NOT EXISTS FOR (p:GFlowPage) ON (p.graph, p.origin, p.number);
CREATE INDEX gflowstate_repeated_move IF NOT EXISTS FOR ()-[t:TRANSITION]-() ON (t.graph, t.last);
CREATE INDEX gflowstate_long_move IF NOT EXISTS FOR ()-[t:TRANSITION]-() ON (t.graph, t.pages);
CREATE INDEX gflowstate_repeated_stop IF NOT EXISTS FOR (s:State) ON (s.graph, s.last);
CALL db.awaitIndexes(600)
