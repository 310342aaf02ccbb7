"""The four views: each has its controls, and turns its events into changes of the View."""
