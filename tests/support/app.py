"""Runs the app as a user does, and works it with a real mouse."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlencode, urlsplit

from gflowstate import open_run
from gflowstate.ui.settings import Settings
from tests.support import COMMAND

SETTLED = """() => document.querySelector('.stApp')?.dataset.testScriptState === 'notRunning'
    && document.querySelector('#gf-updates') && !document.querySelector('[data-busy]')"""
PLOT_POINT = """([view, x, y]) => {
    const plot = document.querySelector(`#gf-${view} .gf-plot`), box = plot.getBoundingClientRect();
    const {xaxis, yaxis} = plot._fullLayout;
    return [box.x + xaxis._offset + xaxis.d2p(x), box.y + yaxis._offset + yaxis.d2p(y)];
}"""
EDGE_POINT = """(id) => {
    const {network} = document.querySelector('#gf-dag');
    const box = document.querySelector('#gf-dag canvas').getBoundingClientRect();
    const {x, y} = network.canvasToDOM(network.body.edges[id].edgeType.getPoint(0.5));
    return [box.x + x, box.y + y];
}"""
NODE_POINT = """(id) => {
    const {network} = document.querySelector('#gf-dag');
    const box = document.querySelector('#gf-dag canvas').getBoundingClientRect();
    const {x, y} = network.canvasToDOM(network.getPosition(id));
    return [box.x + x, box.y + y];
}"""


def keys(run, *states):
    """In this order. `run` may be a merged one."""
    found = tuple(run.snapshot().columns.find(states).tolist())
    assert -1 not in found
    return found


def launch_chromium(playwright):
    found = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    return playwright.chromium.launch(executable_path=found)


class App:
    def __init__(self, *arguments, env=None, command=COMMAND):
        self._errors = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(
            [*command, "ui", "--no-browser", *arguments],
            stdout=subprocess.PIPE,
            stderr=self._errors,
            text=True,
            env=os.environ | (env or {}),
        )
        self.url = self.process.stdout.readline().removeprefix("Open ").strip()
        assert self.url, self.errors()
        self.root, self.token = self.url.split("?token=")

    def errors(self):
        self._errors.seek(0)
        return self._errors.read()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.terminate()
        self.process.communicate()
        assert "Traceback" not in self.errors(), self.errors()


class Screen:
    def __init__(self, browser, app, dark=False, size=(1920, 1080), patience=40, **settings):
        context = browser.new_context(
            viewport={"width": size[0], "height": size[1]}, color_scheme="dark" if dark else "light"
        )
        self.page = context.new_page()
        self.page.set_default_timeout(1_000 * patience)
        self._complaints = []
        self.page.on("pageerror", lambda error: self._complaints.append(str(error)))
        self.page.on(
            "dialog", lambda dialog: self._complaints.append("a script ran") or dialog.dismiss()
        )
        self.page.on("console", self._logged)
        own = urlsplit(app.url).netloc
        self.page.on(
            "request",
            lambda r: urlsplit(r.url).netloc in (own, "") or self._complaints.append(r.url),
        )
        self.page.goto(f"{app.url}&{urlencode(Settings(**settings).parameters())}")
        self.settle()

    def _logged(self, message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            self._complaints.append(message.text)

    def close(self):
        self._complaints += self.page.get_by_test_id("stException").all_inner_texts()
        self.page.context.close()
        return self._complaints

    def settle(self):
        for _ in range(2):
            self.page.wait_for_timeout(150)
            self.page.wait_for_function(SETTLED)
        assert self.page.get_by_test_id("stException").all_inner_texts() == []

    def changing(self, action):
        """Do something that changes the settings, and wait until it is drawn."""
        before = self.page.url
        action()
        self.page.wait_for_function(
            "(before) => location.href !== before", arg=before, timeout=20_000
        )
        self.settle()

    @property
    def settings(self):
        return Settings.of(dict(parse_qsl(urlsplit(self.page.url).query)))

    @property
    def selected(self):
        words = self.page.locator(".st-key-selected button p").inner_text().split()
        return None if words[0] == "Nothing" else int(words[0].replace(",", ""))

    def text(self, view=None):
        return self.page.locator(f".st-key-view-{view}" if view else ".stApp").inner_text()

    def press(self, key):
        self.changing(self.page.locator(f".st-key-{key} button:visible").click)

    def choose(self, label, option):
        self.page.get_by_role("combobox", name=label).click()
        self.changing(self.page.get_by_role("option", name=option, exact=True).click)

    def enter(self, label, value):
        box = self.page.get_by_label(label, exact=True)
        box.fill(str(value))
        self.changing(lambda: box.press("Enter"))

    def go(self, page):
        self.changing(self.page.locator(".st-key-bar").get_by_text(page, exact=True).click)

    def content(self, view):
        """What the view has drawn."""
        return self.page.evaluate(
            "(view) => JSON.parse(document.querySelector(`#gf-${view}`).content)", view
        )

    def traces(self, view, name):
        drawn = self.page.evaluate(
            "(view) => document.querySelector(`#gf-${view} .gf-plot`).data", view
        )
        return [trace for trace in drawn if trace.get("name") == name]

    def nodes(self, kind="state"):
        ids = self.page.evaluate(
            "document.querySelector('#gf-dag').network.body.data.nodes.getIds()"
        )
        return {int(node.split(":")[1]) for node in ids if node.startswith(kind)}

    def point(self, view, x, y):
        return self.page.evaluate(PLOT_POINT, [view, x, y])

    def node(self, state, kind="state"):
        (key,) = keys(open_run(self.settings.run), state)
        return self.page.evaluate(NODE_POINT, f"{kind}:{key}")

    def edges(self):
        """The keys at the ends of each drawn edge."""
        drawn = [edge for edge in self.content("dag")["edges"] if edge["id"].startswith("edge:")]
        return {tuple(int(edge[end].split(":")[1]) for end in ("from", "to")) for edge in drawn}

    def edge(self, label):
        """The middle of the one edge with this label."""
        (found,) = [edge for edge in self.content("dag")["edges"] if edge.get("label") == label]
        return self.page.evaluate(EDGE_POINT, found["id"])

    def approach(self, point):
        self.page.mouse.move(point[0] - 1, point[1])
        self.page.wait_for_timeout(60)
        self.page.mouse.move(*point)

    def click(self, point):
        self.approach(point)
        self.changing(lambda: self.page.mouse.click(*point))

    def drag(self, *points):
        self.page.mouse.move(*points[0])
        self.page.mouse.down()
        for point in points[1:]:
            self.page.mouse.move(*point, steps=4)
        self.changing(self.page.mouse.up)

    def hover(self, point):
        """The card's text."""
        self.page.mouse.move(2, 2)
        self.approach(point)
        card = self.page.locator("#gf-card")
        card.wait_for()
        return card.inner_text()

    def children(self, state):
        """Open the table of a state's children."""
        self.page.mouse.click(*self.node(state, "more"))
        self.page.locator(".gf-children tr").first.wait_for()
        self.page.wait_for_timeout(200)
        return self.page.locator(".gf-children")

    def expand(self, state):
        table = self.children(state)
        self.changing(table.get_by_text("Add all shown").click)
        table.get_by_label("Close").click()
        self.page.wait_for_timeout(200)

    @contextmanager
    def options(self, view):
        self.page.locator(f".st-key-options-{view} button:visible").click()
        popover = self.page.get_by_test_id("stPopoverBody").locator("visible=true")
        popover.wait_for()
        yield popover
        self.page.locator(f".st-key-view-{view} .gf-title").click()
        popover.wait_for(state="hidden")

    def download(self, view, label):
        with self.options(view) as popover, self.page.expect_download() as started:
            popover.get_by_test_id("stDownloadButton").filter(has_text=label).locator(
                "button"
            ).click()
        return started.value
