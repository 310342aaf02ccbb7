CALL () {
  UNWIND $found AS id
  MATCH (s) WHERE elementId(s) = id
  RETURN collect(s) AS found
}
