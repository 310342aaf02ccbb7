// include database/transitions
// include queries/ranked
