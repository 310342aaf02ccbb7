UNWIND $pairs AS pair
// include database/pair
