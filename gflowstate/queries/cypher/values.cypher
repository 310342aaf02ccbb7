// include database/pairs
// include queries/measure
RETURN collect([pair[0], pair[1], t.action, count, value]) AS edges
