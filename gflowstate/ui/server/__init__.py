"""What answers the browser: the token guard, the Streamlit app, and the routes beside it."""

from gflowstate.ui.server.serving import serve

__all__ = ["serve"]
