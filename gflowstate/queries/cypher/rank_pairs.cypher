// include database/pairs
// include queries/best
