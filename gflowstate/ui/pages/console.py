"""The Cypher console."""

import json
import math
from typing import Any

import pandas as pd
import streamlit as st
from neo4j.graph import Node

from gflowstate.analysis.outline import Outline
from gflowstate.environments.guarded import Picture
from gflowstate.errors import GFlowStateError
from gflowstate.plots.labels import abridge, counted
from gflowstate.queries import console, examples
from gflowstate.queries.console import QueryError, Result
from gflowstate.queries.neighbours import Edge
from gflowstate.spreadsheet import cell_text
from gflowstate.ui import components, widgets
from gflowstate.ui.network import Drawing, network
from gflowstate.ui.scene import Scene
from gflowstate.ui.selection import Selection

HISTORY = 30
DRAWN_NODES = 300
ROOM = (980, 300)
CELL_CHARACTERS = 500
SCHEMA = """\
(:Run {name, status, samples, first, last})

(:State {run, text})
  -[:TRANSITION {run, id, action, count,
     iterations, counts, log_pf, log_pb}]->
(:State)

(:Sample {run, id, iteration,
   reward, log_reward, loss,
   log_pf, log_pb,
   moves, metric_<name>})
  -[:ENDS_AT]->(:State)"""
GUIDE = f"""\
There is one State per text, and one TRANSITION per source, target and action. Its four lists
have one entry per iteration in which it was taken. A State where samples stop has the same
lists, for the stop action. A Sample's `moves` holds the `id` of each TRANSITION that it took.

`$run`, `$first` and `$last` are the choices above, and `$source` is the source state's text.

Queries are read-only, and stop at {console.TIME_LIMIT:g} s or {console.ROW_LIMIT:,} rows.
"""


def show(scene: Scene) -> None:
    state = st.session_state
    worked = {example.title: example for example in examples.examples()}
    graph = scene.snapshot.info.graph
    if "cypher" not in state:
        state["cypher"] = scene.settings.query or next(iter(worked.values())).query
        state["parameters"] = scene.settings.query_parameters
    # A result belongs to the run that it was asked of.
    if state.get("answered") != graph:
        state.pop("answer", None)

    def submit() -> None:
        _keep(state["cypher"], state["parameters"])
        state["asked"] = state["cypher"], state["parameters"]

    # Not in the callback: a rerun that interrupts the query would lose the click.
    if asked := state.get("asked"):
        state.update(answer=_ask(scene, *asked), answered=graph, asked=None)

    if not scene.snapshot.info.complete:
        scene.problems.append(examples.INCOMPLETE)
    main, side = st.columns([72, 28])
    with side, st.container(border=True):
        widgets.say("Schema", "title")
        st.code(SCHEMA, language=None)
        st.markdown(GUIDE)
        components.mount("draft", "draft", {}, lambda draft: _keep(*draft["texts"]))
    with main:
        with st.container(horizontal=True):
            _library("Examples", worked)
            _library("History", state.setdefault("history", {}))
        with st.form("console", border=False):
            st.text_area("Cypher", key="cypher", height=210)
            with st.container(horizontal=True, vertical_alignment="bottom"):
                st.text_input("More parameters, as a JSON object", key="parameters")
                icon = ":material/play_arrow:"
                st.form_submit_button("Run", type="primary", icon=icon, on_click=submit)
        if isinstance(answer := state.get("answer"), Result):
            _result(scene, answer)
        elif answer:
            widgets.say(answer[0], "problem")
            if answer[1]:
                st.code(answer[1], language=None)


def _keep(query: str, parameters: str) -> None:
    """In the address, which outlasts a change of page and a reload."""
    widgets.update(query=query, query_parameters=parameters)


def _library(label: str, entries: dict[str, examples.Example]) -> None:
    def load(title: str | None) -> None:
        if title in entries:
            entry = entries[title]
            parameters = json.dumps(entry.parameters) if entry.parameters else ""
            st.session_state.update(cypher=entry.query, parameters=parameters)
            _keep(entry.query, parameters)

    titles, hint = list(entries), "Choose a query"
    widgets.bound(st.selectbox, label, None, load, label=label, options=titles, placeholder=hint)


def _ask(scene: Scene, query: str, extra: str) -> Result | tuple[str, str]:
    """The result, or a complaint with the place that it points to."""
    try:
        given = dict(json.loads(extra or "{}"))
    except (ValueError, TypeError, RecursionError):
        return 'The parameters must be a JSON object, such as {"limit": 10}.', ""
    title = abridge(query, 120)
    earlier = [item for item in st.session_state["history"].items() if item[0] != title]
    latest = (title, examples.Example(title, query, given))
    st.session_state["history"] = dict([latest, *earlier][:HISTORY])
    try:
        bound = examples.bound_parameters(scene.snapshot, scene.span)
        return console.run_query(scene.database, query, bound | given)
    except QueryError as error:
        line = "".join(query.splitlines()[(error.line or 1) - 1 : error.line or 0])
        return str(error), line and f"{line}\n{' ' * ((error.column or 1) - 1)}^"
    except GFlowStateError as error:
        return str(error), ""


def _result(scene: Scene, result: Result) -> None:
    nodes = result.entities()[0]
    with st.container(horizontal=True, vertical_alignment="center"):
        cut = " The result was cut there; narrow the query to see the rest." if result.cut else ""
        took = f"{counted(len(result.rows), 'row')} in {result.seconds:.2f} s."
        widgets.say(took + cut, "problem" if result.cut else "text")
        for label, selection in _selections(scene, result, nodes).items():
            change = {"selection": selection, "page": "Explore", "focus": ""}
            st.button(f"Select {label}", on_click=widgets.update, kwargs=change)
        widgets.download_csv("query", result.table)
        widgets.download(
            "JSON", "query.json", lambda: json.dumps(result.records(), indent=2), "application/json"
        )
    if nodes:
        components.mount("network", "result", _network(scene, result), size="short")
    shown = result.table(console.brief).apply(_readable)
    # The table's own format has no exponents, and cuts a small number's digits.
    exact = st.column_config.NumberColumn(format="%.12g")
    formats = dict.fromkeys(list(shown.select_dtypes("float").columns), exact)
    st.dataframe(shown, column_config=formats, hide_index=True, height=230 if nodes else "auto")


def _readable(column: "pd.Series[Any]") -> "pd.Series[Any]":
    # The browser's table would round a 64-bit integer.
    if all(v is None or type(v) is float or (type(v) is int and abs(v) < 2**53) for v in column):
        return pd.to_numeric(column)
    return column.map(lambda value: str(cell_text(value))[:CELL_CHARACTERS], na_action="ignore")


def _selections(scene: Scene, result: Result, nodes: list[Node]) -> dict[str, Selection]:
    """From returned Sample or State nodes, or from a column named `sample` or `state`."""
    own = [node for node in nodes if node.get("run") == scene.snapshot.info.name]
    columns = dict(zip(result.columns, zip(*result.rows, strict=True), strict=False))
    samples = [n["id"] for n in own if "Sample" in n.labels]
    samples += [value for value in columns.get("sample", ()) if type(value) is int]
    texts = [*(n["text"] for n in own if "State" in n.labels), *columns.get("state", ())]
    keys = scene.columns.find([text for text in texts if type(text) is str])
    if samples:
        return {"these samples": Selection("samples", tuple(sorted(set(samples))))}
    chosen = tuple(sorted(set(keys[keys >= 0].tolist())))
    ways = {"through": "through", "ending in": "objects"} if chosen else {}
    return {f"trajectories {way} these states": Selection(ways[way], chosen) for way in ways}


def _network(scene: Scene, result: Result) -> Drawing:
    nodes, relationships = result.entities()
    if len(nodes) > DRAWN_NODES:
        return {"notice": f"The result holds {len(nodes):,} nodes; up to {DRAWN_NODES} are drawn."}
    number = {node.element_id: index for index, node in enumerate(nodes)}
    pictures = {index: _picture(scene, node) for index, node in enumerate(nodes)}
    edges = []
    for index, relationship in enumerate(relationships):
        a, b = (None if n is None else number.get(n.element_id) for n in relationship.nodes)
        if a is not None and b is not None:
            action = str(relationship.get("action") or relationship.type)
            edges.append(Edge((index,), a, b, [action], 0, math.nan))
    paths, ends = [e.path for e in edges], [(e.source, e.target) for e in edges]
    outline = Outline(list(pictures), paths, ends)
    return network(outline, edges, pictures, None, room=ROOM) | {"inert": True}


def _picture(scene: Scene, node: Node) -> Picture:
    if "State" in node.labels and isinstance(text := node.get("text"), str):
        is_own = node.get("run") == scene.snapshot.info.name
        return scene.snapshot.environment.render(text) if is_own else Picture(text)
    name = node.get("name", node.get("id", ""))
    return Picture(f"{max(console.labels(node), default='')} {name}")
