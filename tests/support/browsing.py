"""Headless Chromium, and what it sees of a report or of the app."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
_OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def chromium():
    driver = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    if (program := next(filter(None, map(shutil.which, _PROGRAMS)), None)) is None:
        pytest.skip("needs Chromium or Chrome on PATH, such as from: apt install chromium")
    with driver.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_OFFLINE)
        yield browser
        browser.close()


@contextmanager
def visiting(browser, path, width=1200, **options):
    """The page must ask for nothing but its own file, and raise no dialog, error or breach of its policy."""
    address, trouble = Path(path).absolute().as_uri(), []
    page = browser.new_page(viewport={"width": width, "height": 700}, offline=True, **options)
    page.set_default_timeout(120_000)
    page.on("request", lambda request: request.url.startswith(address) or trouble.append(request.url))
    for kind in ("console", "dialog", "pageerror"):
        page.on(kind, trouble.append)
    page.goto(address)
    yield page
    page.close()
    assert not trouble, trouble


@contextmanager
def using(browser, app, width=1200, **options):
    """Opens a running app. It must ask for nothing elsewhere, and raise no dialog, error or breach of its policy."""
    page, trouble = browser.new_page(viewport={"width": width, "height": 700}, **options), []
    page.set_default_timeout(120_000)
    page.on("request", lambda request: request.url.startswith(app.origin) or trouble.append(request.url))
    page.on("console", lambda message: "status of 409" in message.text or trouble.append(message.text))  # A refusal.
    for kind in ("dialog", "pageerror"):
        page.on(kind, trouble.append)
    page.goto(app.url)
    yield page
    page.close()
    assert not trouble, trouble


def column(page, table, place=1):
    return page.locator(f"#{table} tbody td:nth-child({place})").all_inner_texts()
