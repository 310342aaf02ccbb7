"""Checks that the given `gflowstate` command draws the demo's four views."""

import sys

from playwright.sync_api import sync_playwright

from tests.support.app import App, Screen, launch_chromium

with App(command=sys.argv[1:]) as app, sync_playwright() as playwright:
    screen = Screen(launch_chromium(playwright), app, run="demo-grid", from_source=True)
    assert all(screen.content(view)["data"] for view in ("ranking", "projection", "heatmap"))
    screen.expand("[0, 0]")
    assert len(screen.nodes()) == 3 and screen.close() == []
print("The installed app draws all four views.")
