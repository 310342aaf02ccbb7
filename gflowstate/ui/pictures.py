"""An environment's picture of a state, in the form that the browser shows."""

import base64

from gflowstate.environments.guarded import Picture
from gflowstate.plots.labels import abridge


def shown(picture: Picture, lines: int = 12, length: int = 48) -> dict[str, str]:
    """SVG is only ever shown as an image, where a browser runs none of its scripts."""
    if picture.is_svg:
        encoded = base64.b64encode(picture.content.encode(errors="replace")).decode()
        return {"image": f"data:image/svg+xml;base64,{encoded}"}
    rows = picture.content.splitlines() or [""]
    kept = [row if 0 < len(row) <= length else abridge(row, length) for row in rows[:lines]]
    return {"text": "\n".join([*kept, "…"] if len(rows) > lines else kept)}
