// The new format and version stop writers of an earlier release, even one that is at work.
MATCH (r:GFlowRun {graph: $graph}) WHERE r.format < $format
SET r.format = $format, r.upgrading = true, r.version = r.version + 1
