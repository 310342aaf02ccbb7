// A retry finds the version that it wrote. No row comes back if another command came between.
MERGE (r:GFlowRun {graph: $run.graph}) ON CREATE SET r.version = 0
WITH r WHERE r.version = $run.version - 1 OR r.info = $run.info
SET r += $run
FOREACH (_ IN CASE WHEN $run.status = 'staged' THEN [] ELSE [1] END | SET r:Run)
RETURN r.version AS version
