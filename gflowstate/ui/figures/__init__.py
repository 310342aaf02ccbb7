"""One module per drawing: prepared data in, a JSON-ready description out."""
