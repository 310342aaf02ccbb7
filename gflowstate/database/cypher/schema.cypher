CREATE CONSTRAINT gflowstate_run IF NOT EXISTS FOR (r:GFlowRun) REQUIRE r.graph IS UNIQUE;
CREATE CONSTRAINT gflowstate_lock IF NOT EXISTS FOR (l:GFlowLock) REQUIRE l.name IS UNIQUE;
CREATE CONSTRAINT gflowstate_receipt IF NOT EXISTS FOR (r:GFlowReceipt) REQUIRE r.id IS UNIQUE;
CREATE INDEX gflowstate_state_run IF NOT EXISTS FOR (s:State) ON (s.run);
CREATE INDEX gflowstate_sample_id IF NOT EXISTS FOR (s:Sample) ON (s.run, s.id);
CREATE INDEX gflowstate_sample_run IF NOT EXISTS FOR (s:Sample) ON (s.run);
CREATE INDEX gflowstate_block_name IF NOT EXISTS FOR (b:GFlowBlock) ON (b.graph, b.name)
