"""From training code to Neo4j: the logger, the readers and the writers."""
