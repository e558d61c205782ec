"""The Search page in a real browser, during a real run."""

import re
import shutil

import pytest

from orchestrator.cluster.scheduling.session import Session
from orchestrator.cluster.workload import Stage
from tests.cluster.stand_in import StandIn, expected_ids

playwright = pytest.importorskip("playwright.sync_api")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium"),
]

CHART_DATA = """() => Object.assign({}, ...[...Bokeh.documents[0].all_models]
    .filter(model => model.type == "ColumnDataSource").map(model => model.data))"""


@pytest.fixture
def page():
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 760})
        page.set_default_timeout(120_000)
        yield page
        browser.close()


def test_the_page_follows_a_job_and_outlasts_it(cluster, page):
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(cluster.dashboard_link)
    page.get_by_text("No job yet").wait_for()

    with Session(cluster, StandIn(seconds_per_id=1e-4, sleep_per_id=1e-4)) as session:
        session.run(Stage(0, 10_000, "generation 1 of 2"))
        page.get_by_text("10,000 of 20,000 numbers (50%)").wait_for()
        assert page.locator("h1").inner_text() == "<b>Counting</b> numbers generation 1 of 2"
        assert re.search(r"\dk? numbers/s", page.locator(".figures").inner_text())
        session.run(Stage(10_000, 10_000, "generation 2 of 2"))

    page.reload()
    page.get_by_text("finished").wait_for()
    ids = page.locator("td:nth-child(2)").all_inner_texts()
    assert list(map(int, ids)) == expected_ids(0, 20_000, 10)
    assert page.locator("th").all_inner_texts() == ["rank", "id", "score", "half"]
    charts = page.evaluate(CHART_DATA)
    assert sum(charts["count"]) == sum(id_ % 7 != 3 for id_ in range(20_000))
    assert charts["score"][-1] == pytest.approx(1008 / 10.09)
    assert charts["name"] == ["0", "1"]
    assert min(charts["rate"] + charts["process"] + charts["buffers"]) > 0
    assert errors == []

    page.get_by_role("link", name="Status").click()
    page.get_by_role("link", name="Search").click()
    page.get_by_text("finished").wait_for()
