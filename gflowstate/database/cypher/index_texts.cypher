CREATE INDEX gflowstate_state_text IF NOT EXISTS FOR (s:State) ON (s.run, s.text)
