"""The DAG as one HTML file that works offline."""

from pyvis.network import Network

from gflowstate.ui.components import BROWSER
from gflowstate.ui.figures.common import Figure
from gflowstate.ui.routes import bundle


def standalone(network: Figure, title: str, tooltips: dict[str, str]) -> str:
    """Uses a template of our own: pyvis's loads from a CDN, and reads some tooltips as HTML."""
    graph = Network(directed=True)
    graph.set_template_dir(str(BROWSER), "export.html")
    graph.templateEnv.globals.update(
        title=title,
        legend=network["legend"],
        vis=bundle("vis.js").read_text("utf-8"),
        look=(BROWSER / "look.js").read_text("utf-8"),
    )
    graph.nodes = [
        node | {"title": tooltips.get(node["id"])}
        for node in network["nodes"]
        if node["group"] != "less"
    ]
    graph.edges = [edge | {"title": tooltips.get(edge["id"])} for edge in network["edges"]]
    for item in (*graph.nodes, *graph.edges):
        if item["title"] is None:
            del item["title"]
    return str(graph.generate_html())
