"""Vectors for a changed graph, in the space of existing vectors."""
