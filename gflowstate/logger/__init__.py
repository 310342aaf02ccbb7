"""Writes logs during training, with the standard library alone."""
