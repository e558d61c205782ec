"""A narrow screen that takes touches, in Chromium and in Firefox."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from tests import firefox

WIDTH, HEIGHT = 360, 740
CHROMIUM = shutil.which("chromium")
BROWSERS = [
    pytest.param(name, marks=pytest.mark.skipif(not program, reason=f"needs {name}"))
    for name, program in {"Chromium": CHROMIUM, "Firefox": firefox.PROGRAM}.items()
]


@contextmanager
def phone(browser, folder, width=WIDTH):
    """A page, which must throw no error. `folder` is empty."""
    if browser == "Firefox":
        with firefox.firefox(folder) as session:
            yield firefox.Tab(session, width, HEIGHT)
        errors = session.errors
    else:
        with sync_playwright() as driver:
            chromium, errors = driver.chromium.launch(executable_path=CHROMIUM), []
            page = chromium.new_page(viewport={"width": width, "height": HEIGHT}, has_touch=True)
            page.set_default_timeout(1000 * firefox.PATIENCE)
            page.on("pageerror", lambda error: errors.append(error))
            yield page
            chromium.close()
    assert errors == []
