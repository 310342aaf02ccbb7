"""Measures each operation beside its baseline. Run it with `make bench`."""
