"""Neo4j: the connection, the schema, the catalogue of runs and the private local server."""
