"""A file per view: its controls, its data, and what its events change in the settings."""
