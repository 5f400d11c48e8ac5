"""A real dashboard, and a real browser to drive it."""

import os
import re
import shutil
import socket
import subprocess
import urllib.request
from contextlib import contextmanager, suppress

from playwright.sync_api import expect, sync_playwright

from tests.support import COMMAND, background, unavailable, until

PATIENCE_MS = 40_000
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def _healthy(url):
    with suppress(OSError), urllib.request.urlopen(f"{url}/health", timeout=5) as response:
        return response.read() == b'{"status":"ok"}'
    return False


@contextmanager
def serve(*arguments, **options):
    with dashboard(*arguments, **options) as (url, _):
        yield url


@contextmanager
def dashboard(*arguments, command=COMMAND, flag="--port", port=0):
    """Yields its address and its process."""
    with socket.create_server(("127.0.0.1", port)) as probe:
        port = probe.getsockname()[1]
    environment = os.environ | {"STREAMLIT_SERVER_HEADLESS": "true"}
    with background(*arguments, flag, port, command=command, env=environment, stdout=subprocess.DEVNULL) as process:
        url = f"http://127.0.0.1:{port}"
        until(lambda: process.poll() is not None or _healthy(url))
        assert process.poll() is None
        yield url, process


@contextmanager
def browse(url, **options):
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if chromium is None:
        unavailable("Chromium is not on the PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=_QUIET)
        page = browser.new_page(**{"base_url": url, "viewport": {"width": 1440, "height": 900}, **options})
        page.set_default_timeout(PATIENCE_MS)
        yield page
        browser.close()


def settled(page):
    """Wait until the page's script has run to its end."""
    page.wait_for_timeout(400)
    page.wait_for_selector('[data-test-script-state="notRunning"]')
    page.wait_for_selector('[data-testid="stMainBlockContainer"] [data-testid="stElementContainer"]')
    expect(page.get_by_test_id("stSkeleton")).to_have_count(0)
    # Chromium can leave an idle callback waiting for ever, and `evaluate` has no time limit.
    page.evaluate("new Promise(done => requestIdleCallback(done, {timeout: 3000}))")


def press(page, name):
    """A button's name begins with that of its icon."""
    settled(page)
    page.get_by_role("button", name=re.compile(f"{re.escape(name)}$")).first.click()


def choose(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option).first.click()
    settled(page)


def click_row(page, row, table=0):
    """Tables are drawn on a canvas, so a row is found by its height."""
    grid = page.get_by_test_id("stDataFrame").nth(table)
    expect(grid.locator("canvas td").first).to_be_attached()
    place = {"x": 30, "y": 48 + 27 * row}
    # The grid ignores a click that comes in the same frame as the pointer or a scroll.
    grid.evaluate("grid => grid.scrollIntoView({block: 'center'})")
    grid.hover(position=place)
    settled(page)
    grid.click(position=place, delay=50)
