"""One reader per input format. Each yields checked records."""
