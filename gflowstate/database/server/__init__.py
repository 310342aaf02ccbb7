"""Runs a private local Neo4j: its Java, its jars and its process."""
