// include queries/repeated
// include queries/best
