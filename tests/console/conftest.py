"""A real server and a real Chromium for the console's tests."""

import functools
import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.console.watching import post_form
from tests.e2e.harness import ADMIN_PASSWORD, Install
from tests.fakes.model import FakeModel

# The first has no browser around the page, so it costs much less.
_PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser")
_OFFLINE_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_FEW_PROCESSES = [
    "--renderer-process-limit=1",
    "--disable-site-isolation-trials",
    "--in-process-gpu",
    "--enable-features=NetworkServiceInProcess2",
]
_PATIENCE_MS = 60_000


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "chromium" in item.fixturenames:
            item.add_marker(pytest.mark.browser)


@pytest.fixture(scope="session")
def _console_model():
    with FakeModel() as fake:
        yield fake


@pytest.fixture
def server_model(_console_model):
    """The default model of `server`, with nothing scripted."""
    _console_model.reset()
    return _console_model


@pytest.fixture(scope="session")
def server(tmp_path_factory, _console_model):
    """One `serve` that every browser test shares, so each test makes Agents and Deployments of its own."""
    with Install(tmp_path_factory.mktemp("console"), _console_model.env) as install:
        install.start()
        yield install


@pytest.fixture(scope="module")
def chromium():
    """Playwright holds an event loop in this thread, under which Django refuses to query.

    So it lasts one module, and a module that uses it has no tests that need `db` or are async.
    """
    path = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs chromium on PATH")
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*_OFFLINE_FLAGS, *_FEW_PROCESSES])


@pytest.fixture(scope="module")
def _logged_in(chromium):
    """One browser context for each install and set of options, whose login and cache the tests share."""

    @functools.cache
    def context_for(install, **options):
        context = chromium.new_context(
            base_url=install.url, viewport={"width": 1400, "height": 900}, reduced_motion="reduce", **options
        )
        context.set_default_timeout(_PATIENCE_MS)
        post_form(context, "/admin/login/", username="admin", password=ADMIN_PASSWORD)
        return context

    return context_for


@pytest.fixture
def open_page(_logged_in):
    """A blank page on an install, logged in as `admin`. `options` configure its browser context.

    A script error, a dialog, or a request to another host fails the test.
    """
    pages, faults = [], []

    def opened(install, **options):
        page = _logged_in(install, **options).new_page()
        pages.append(page)
        page.on("pageerror", lambda error: faults.append(f"script error: {error}"))
        page.on("dialog", lambda dialog: (faults.append(f"dialog: {dialog.message}"), dialog.dismiss()))
        page.on("request", lambda request: _is_local(request.url, install) or faults.append(request.url))
        return page

    yield opened
    for page in pages:
        page.close()
    assert faults == []


def _is_local(url, install):
    return url.startswith((install.url, "data:", "blob:"))


@pytest.fixture
def page(open_page, server, server_model):
    """A page on `server`, logged in as `admin`. Addresses may be relative."""
    return open_page(server)
