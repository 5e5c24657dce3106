"""Chromium, driven by Playwright."""

import os
from contextlib import contextmanager
from unittest.mock import patch

import pytest
from django.db import connections

from tests.support.servers import require_system_test, system_program


@contextmanager
def chromium_page(**context_options):
    """A page that fails the test on a script error or a breach of the content security policy."""
    from playwright.sync_api import expect, sync_playwright

    require_system_test()
    program = system_program("chromium", "chromium-browser", "google-chrome", package="chromium")
    expect.set_options(timeout=60_000)
    problems = []

    def note(message):
        if "Content Security Policy" in message.text:
            problems.append(message.text)

    # Playwright's event loop makes Django take the test's own queries for asynchronous ones.
    with patch.dict(os.environ, DJANGO_ALLOW_ASYNC_UNSAFE="1"), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        page = browser.new_context(**context_options).new_page()
        page.set_default_timeout(60_000)
        page.on("console", note)
        page.on("pageerror", problems.append)
        yield page
        browser.close()
    assert problems == []


@pytest.fixture
def page():
    with chromium_page() as opened:
        yield opened
        # Inside Playwright's event loop, Django has opened a connection of its own.
        connections.close_all()


def leave(page):
    """The page goes first, since a request of its own would bring back a CSRF cookie."""
    page.wait_for_load_state("networkidle")
    page.goto("about:blank")
    page.context.clear_cookies()


def log_in(page, base_url, username, password):
    page.goto(f"{base_url}/login/")
    page.get_by_label("Username").fill(username)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Log in").click()
    page.wait_for_url(f"{base_url}/")
