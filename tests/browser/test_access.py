"""Who gets in, and that users' text stays text."""

import csv
import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit

import pytest
import requests
from hypothesis import given
from hypothesis import strategies as st
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from gflowstate.analysis.dag import Expansion
from gflowstate.ui.selection import Merging, Selection
from gflowstate.ui.settings import Settings
from tests.support import runs, walk
from tests.support.app import App, keys

NASTY = [
    "<img src=x onerror=alert(1)>",
    '</script><script>alert(2)</script><a href="x">',
    "=cmd|' /C calc'!A0",
    "**bold** `code` [a](b) :red[c] $x$",
    "'}) DETACH DELETE n //",
    '<svg onload="alert(3)"/>',
]


@pytest.mark.parametrize(
    "path",
    [
        "",
        "gflowstate/card?run=x&item=bin:1",
        "gflowstate/children",
        "gflowstate/news",
        "media/x.csv",
    ],
)
def test_nothing_is_served_without_the_token(app, path):
    for token in (None, "wrong", "é"):
        assert requests.get(app.root + path, params={"token": token}).status_code == 403
    assert requests.get(app.root + path, params={"token": app.token}).status_code in (200, 404, 503)


def test_foreign_hosts_and_origins_are_refused(app):
    session, own = requests.Session(), urlsplit(app.url).netloc
    assert app.token not in session.get(app.url).url
    cookie = {"Cookie": "; ".join(f"{name}={value}" for name, value in session.cookies.items())}
    for headers in (
        {"Host": "evil.example"},
        {"Origin": "http://evil.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ):
        assert (
            requests.get(f"{app.root}gflowstate/news", headers=cookie | headers).status_code == 403
        )
    stream = f"ws://{own}/_stcore/stream"
    for origin, headers in ((f"http://{own}", {}), ("http://evil.example", cookie)):
        with (
            pytest.raises(InvalidStatus),
            connect(stream, origin=origin, additional_headers=headers, proxy=None),
        ):
            pass
    with connect(stream, origin=f"http://{own}", additional_headers=cookie, proxy=None) as accepted:
        assert accepted.response.status_code == 101


def forward(port):
    """Like `ssh -L`: another local port that passes bytes on."""
    listener = socket.create_server(("127.0.0.1", 0))

    def copy(source, target):
        with suppress(OSError), source:
            while data := source.recv(65_536):
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)

    def accept():
        with suppress(OSError):
            while True:
                pair = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=copy, args=ends, daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return listener


def test_it_works_through_one_forwarded_port_under_a_base_path(visit, load):
    run = load(runs.exact_grid(range(9), 6), environment="grid")
    with App("--base-path", "/user/me/flows") as app, forward(urlsplit(app.url).port) as tunnel:
        app.url = f"http://localhost:{tunnel.getsockname()[1]}/user/me/flows/?token={app.token}"
        screen = visit(app, run=run.info.name, from_source=True)
        assert "Samples" in screen.hover(screen.point("projection", 1, 1))
        screen.expand("[0, 0]")
        assert screen.download("dag", "CSV").path().read_text().count("\n") == 3
        screen.page.goto("about:blank")


def test_users_text_stays_text(visit, load, browser, tmp_path):
    name, metric = f"../{NASTY[0]} {NASTY[3]}", NASTY[0]
    records = [
        walk(
            [NASTY[1], text],
            n,
            actions=[text],
            log_pf=[-1],
            metrics={metric: n, "=1+1": 1},
            reward=9 - n,
        )
        for n, text in enumerate(NASTY)
    ]
    run = load(records, run=name)
    screen = visit(run=name, rank_by=metric, rank_lowest=True, colour=metric, from_source=True)
    assert NASTY[0] in screen.hover(screen.point("ranking", 5, 1))
    assert f"Mean {metric} of each" in screen.text("projection")
    assert NASTY[0] in screen.children(NASTY[1]).inner_text()
    screen.changing(screen.page.get_by_text("Add all shown").click)
    assert NASTY[5] in screen.hover(screen.node(NASTY[5]))
    assert (
        screen.page.locator("img[src=x], .stApp a[href=x], .stApp a[href=b], svg[onload]").count()
        == 0
    )

    ranking, bins = (screen.download(view, "CSV") for view in ("ranking", "projection"))
    assert (
        ranking.suggested_filename.replace("_", "").replace("-", "").replace(".csv", "").isalnum()
    )
    assert "'" + NASTY[2] in {
        row["state"] for row in csv.DictReader(ranking.path().read_text().splitlines())
    }
    assert ",'=1+1," in bins.path().read_text()

    screen.download("dag", "Stand-alone HTML").save_as(tmp_path / "dag.html")
    page, events = browser.new_context(offline=True).new_page(), []
    for event in ("dialog", "pageerror", "request"):
        page.on(event, lambda happened: events.append(getattr(happened, "url", happened)))
    page.goto((tmp_path / "dag.html").as_uri())
    assert name in page.locator("header").inner_text()
    assert {node["title"] for node in page.evaluate("network.body.data.nodes.get()")} == set(NASTY)
    x, y = page.evaluate(
        "(id) => Object.values(network.canvasToDOM(network.getPosition(id)))",
        f"state:{keys(run, NASTY[1])[0]}",
    )
    page.mouse.move(x, y + page.locator("#dag").bounding_box()["y"], steps=3)
    page.locator(".vis-tooltip").get_by_text(NASTY[1]).wait_for()
    assert events == [(tmp_path / "dag.html").as_uri()]
    page.context.close()

    for other in ("Health", "Compare", "Console"):
        screen.go(other)
        assert screen.page.locator("img[src=x], .stApp a[href=b]").count() == 0


def test_an_environments_svg_cannot_run_script_and_its_error_is_shown_once(visit, load, tmp_path):
    (tmp_path / "hostile.py").write_text(
        """class Hostile:
    def render(self, text):
        if text.startswith("bad"):
            raise ValueError("<b>no picture</b>")
        return '<svg width="9" height="9" onload="alert(1)"><script>alert(2)</script></svg>'
"""
    )
    run = load(
        [walk(["s", end], log_pf=[-1]) for end in ("a", "bad 1", "bad 2")],
        environment=f"{tmp_path / 'hostile.py'}:Hostile",
    )
    screen = visit(run=run.info.name, selection=Selection("samples", (0, 1, 2)))
    screen.hover(screen.node("a"))
    assert (
        screen.page.locator("#gf-card img").evaluate(
            "(image) => image.decode().then(() => image.naturalWidth)"
        )
        == 9
    )
    assert sorted(node.get("label", "") for node in screen.content("dag")["nodes"]) == [
        "",
        "",
        "bad 1",
        "bad 2",
    ]
    assert screen.text().count("render() raised ValueError: <b>no picture</b>") == 1


@pytest.mark.parametrize(
    "item",
    [
        "",
        "bin:x",
        "bin:5",
        "object:-1",
        "object:99999",
        "state:-1",
        "state:" + "9" * 30,
        "transition:-1",
        "transition:99999",
        "transition:1:2",
        "edge:99999",
        "finding:x",
        "os:system",
    ],
)
def test_the_hover_route_checks_its_input(app, demo, item):
    answer = requests.get(
        f"{app.root}gflowstate/card",
        {"token": app.token, "run": "demo-grid", "item": item, "top": "-1", "selection": "!"},
    )
    assert answer.status_code == 404 and "error" in answer.json()


def test_settings_survive_their_url():
    settings = Settings(
        run="a&b=c",
        first=-3,
        graph=7,
        scatter=True,
        others=("x", ","),
        selection=Selection("area", (0.1, 2.0, 3.0, 4.0), 15, Merging("1", "a")),
        expansion=Expansion(frozenset({-(2**63)}), frozenset({(1, 2)})),
    )
    assert Settings.of(settings.parameters()) == settings and Settings().parameters() == {}


@given(st.dictionaries(st.sampled_from(list(vars(Settings()))), st.text() | st.integers().map(str)))
def test_any_url_gives_valid_settings(parameters):
    settings = Settings.of(parameters)
    assert Settings.of(settings.parameters()) == settings and settings.top in (None, *range(1, 101))
