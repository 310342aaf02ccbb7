// The named lists, from the entry pair[3] on. Where pages hold them, the whole list is not loaded.
// include database/pairs
WITH pair, t, COLLECT {
  UNWIND CASE WHEN 'iterations' IN $lists AND pair[3] > 0 THEN range(pair[3] / $page, t.pages) END AS number
  MATCH (p:GFlowPage {graph: $graph, origin: t.origin, number: number})
  RETURN p ORDER BY number
} AS pages
RETURN pair[2] AS number, [name IN $lists | CASE
  WHEN pages[0][name] IS NULL THEN t[name][pair[3]..]
  ELSE reduce(xs = [], p IN pages | xs + p[name])
END] AS lists
