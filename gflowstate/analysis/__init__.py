"""Pure functions of arrays and frames. Nothing here reads or writes."""
