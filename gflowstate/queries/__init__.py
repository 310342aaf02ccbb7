"""Reading runs: .cypher files and the typed functions that run them."""
