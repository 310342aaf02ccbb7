RETURN a.text AS source, b.text AS target, t.action AS action, count, value, t.origin AS origin,
  a.key AS source_key, b.key AS target_key
