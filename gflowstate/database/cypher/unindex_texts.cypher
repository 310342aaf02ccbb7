DROP INDEX gflowstate_state_text IF EXISTS
