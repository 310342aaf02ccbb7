"""A file per plot: DataFrames in, a Plotly figure out."""
