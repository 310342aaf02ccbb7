// include database/found
WITH found[0] AS a
CALL (a) {
  MATCH (a)-[t:TRANSITION]->() RETURN t.id AS id, t
  UNION ALL
  WITH a WHERE $stops AND a.count IS NOT NULL RETURN -1 AS id, a AS t
}
// include queries/measure
RETURN collect([id, t.action, count, value]) AS rows
