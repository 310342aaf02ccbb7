"""The DAG as one HTML file that works offline."""

from pyvis.network import Network

from gflowstate.ui.components import BROWSER, bundle
from gflowstate.ui.network import Drawing


def standalone(network: Drawing, title: str, note: str, tooltips: dict[str, str]) -> str:
    """Uses a template of our own: pyvis's loads from a CDN, and reads some tooltips as HTML."""
    graph = Network(directed=True)
    graph.set_template_dir(str(BROWSER), "export.html")
    graph.templateEnv.globals.update(
        title=title,
        note=note,
        bounds=network["bounds"],
        legend=network["legend"],
        vis=bundle("vis.js").read_text("utf-8"),
        look=(BROWSER / "look.js").read_text("utf-8"),
    )

    def titled(item: Drawing) -> Drawing:
        return item | {"title": tooltips[item["id"]]} if item["id"] in tooltips else item

    graph.nodes = [titled(node) for node in network["nodes"] if node["group"] != "less"]
    graph.edges = [titled(edge) for edge in network["edges"]]
    return str(graph.generate_html())
