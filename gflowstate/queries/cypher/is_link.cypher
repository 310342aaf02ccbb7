COUNT { (s)-[:TRANSITION]->() } = 1 AND COUNT { (s)<-[:TRANSITION]-() } = 1
AND COUNT { (s)<-[:ENDS_AT]-() } = 0 AND NOT s.key IN $roots
