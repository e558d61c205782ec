"""The Search page in a real browser, during a real run."""

import re
import shutil
import sys
from dataclasses import dataclass, replace

import pytest

from orchestrator.cluster.job_state import RunContext
from orchestrator.cluster.scheduling.session import Session
from orchestrator.cluster.workload import Stage
from orchestrator.figures import metric
from tests.cluster.stand_in import StandIn, expected_ids
from tests.commands import document, write_prices
from tests.markets import uneven_markets

playwright = pytest.importorskip("playwright.sync_api")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium"),
]

CHART_DATA = """() => Object.assign({}, ...[...Bokeh.documents[0].all_models]
    .filter(model => model.type == "ColumnDataSource").map(model => model.data))"""
# In millionths, the lowest first.
CURVE_ENDS = """() => [...Bokeh.documents[0].all_models].filter(model => model.data?.gain)
    .map(model => Math.round(model.data.gain.at(-1) * 1e6)).sort((a, b) => a - b)"""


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
        title = "<b>Counting</b> numbers running, generation 1 of 2"
        assert page.locator("h1").inner_text() == title
        assert re.search(
            r"Worker 1 CPU\s+[\d.]+k? numbers/s\s+[\d.]+ [MG]iB", page.inner_text(".workers")
        )
        assert re.search(r"\dk? numbers/s", page.locator(".figures").inner_text())
        session.run(Stage(10_000, 10_000, "generation 2 of 2"))

    page.reload()
    page.locator("h1", has_text="finished").wait_for()
    assert "numbers/s" not in page.inner_text(".figures") + page.inner_text(".workers")
    ids = page.locator("td:nth-child(2)").all_inner_texts()
    assert list(map(int, ids)) == expected_ids(0, 20_000, 10)
    assert page.locator("th").all_inner_texts() == ["#", "Id", "Score", "Half"]
    charts = page.evaluate(CHART_DATA)
    assert sum(charts["count"]) == sum(id_ % 7 != 3 for id_ in range(20_000))
    assert charts["score"][-1] == pytest.approx(1008 / 10.09)
    assert errors == []

    page.get_by_role("link", name="Status").click()
    page.get_by_role("link", name="Search").click()
    page.locator("h1", has_text="finished").wait_for()


@dataclass
class Returns(StandIn):
    is_validation: bool = False

    @property
    def plan(self):
        return replace(
            super().plan, score_shown_as=metric("total_return"), is_validation=self.is_validation
        )


def test_jobs_are_told_apart_and_returns_are_percentages(cluster, page):
    page.goto(cluster.dashboard_link)
    with (
        Session(cluster, Returns(), run=RunContext("/runs/first")) as first,
        Session(cluster, Returns(), run=RunContext("/runs/second")) as second,
    ):
        first.run(Stage(0, 5000))
        second.run(Stage(0, 7000))
        page.get_by_text("7,000 of 20,000").wait_for()
        page.select_option(
            "select", page.locator("option", has_text="first: ").get_attribute("value")
        )
        page.get_by_text("5,000 of 20,000").wait_for()
        assert "+9,990% best return" in " ".join(page.inner_text(".figures").split())
    page.locator("h1", has_text="stopped").wait_for()
    page.get_by_text("orchestrator resume /runs/first").wait_for()

    page.reload()
    with Session(cluster, Returns(is_validation=True)) as session:
        session.run(Stage(0, 1000))
        page.locator("h1", has_text="validating").wait_for()
        assert page.locator("table").count() == 0 and "best" not in page.inner_text(".figures")


def test_sixteen_workers_fit_a_phone_and_a_lost_server_is_said(start, page, tmp_path):
    line = "submit --bots 1e11 --keep none --workers 2 --device cpu --dashboard 127.0.0.1:0 --out r"
    process = start([sys.executable, "-m", "orchestrator", *line.split()])
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(process.says(r"http\S+"))
    page.locator("h1", has_text="running").wait_for()
    page.get_by_text(str(tmp_path / "r")).wait_for()
    page.evaluate(
        "all => all.append(...Array.from({length: 14}, () => all.firstChild.cloneNode(true)))",
        page.locator(".workers").element_handle(),
    )
    assert page.evaluate("() => document.documentElement.scrollWidth") == 390
    tops = {chart.bounding_box()["y"] for chart in page.locator(".bk-Figure:visible").all()}
    assert len(tops) == 2
    process.kill()
    page.get_by_text("No news since").wait_for()
    assert "running" not in page.inner_text("h1")
    assert not any(word in page.inner_text(".figures") for word in ("left", "bots/s"))


def test_a_baskets_best_bot_opens_down_to_one_markets_trades(start, page, tmp_path):
    errors, odd = [], "<i>$$x$$&amp;"
    page.on("pageerror", lambda error: errors.append(error))
    (tmp_path / "prices").mkdir()
    for bars in uneven_markets():
        write_prices(tmp_path / "prices" / f"{bars.symbol.replace('LATE', odd)}.csv", bars)
    line = "submit --data prices --symbols all --bots 600 --min-trades 10 --device cpu --out r"
    flags = ["--dashboard", "127.0.0.1:0", "--keep-dashboard"]
    process = start([sys.executable, "-m", "orchestrator", *line.split(), *flags])
    page.goto(process.says(r"http\S+"))
    page.get_by_text("The best in detail").wait_for()
    process.says("Next")

    best = document("top", tmp_path / "r")["top"][0]
    replay = ["replay", tmp_path / "r", "--bot", best["bot_id"], "--window", "search"]
    returns = {
        symbol: own["metrics"]["total_return"]
        for symbol, own in best["markets"].items()
        if own["metrics"]
    }
    charts = page.evaluate(CHART_DATA)
    assert odd in returns and charts["name"] == sorted(returns, key=returns.get, reverse=True)
    assert charts["share"] == pytest.approx([returns[name] / 4 for name in charts["name"]])

    for symbol in returns:
        trades = document(*replay, "--symbol", symbol)["trades"]
        page.get_by_label("Market").select_option(symbol)
        page.wait_for_function(
            f"ends => JSON.stringify(({CURVE_ENDS})()) == JSON.stringify(ends)",
            arg=sorted(round(x * 1e6) for x in (returns[symbol], best["metrics"]["total_return"])),
        )
        playwright.expect(page.locator(".scrolls td:nth-child(2)")).to_have_text(
            [trade["side"] for trade in trades], timeout=120_000
        )
        profits = page.locator(".scrolls td:nth-child(8)").all_inner_texts()
        assert [float(text.replace(",", "")) for text in profits] == pytest.approx(
            [trade["pnl"] for trade in trades], abs=0.51, rel=0.01
        )
    assert errors == [] and page.locator("i").count() == 0


def test_one_accounts_open_positions_and_refused_signals_are_drawn(start, page, tmp_path):
    (tmp_path / "prices").mkdir()
    for bars in uneven_markets(300):
        write_prices(tmp_path / "prices" / f"{bars.symbol}.csv", bars)
    line = "submit --data prices --max-open 2 --bots 200 --min-trades 30 --device cpu --out r"
    flags = ["--dashboard", "127.0.0.1:0", "--keep-dashboard", "--workers", "1"]
    process = start([sys.executable, "-m", "orchestrator", *line.split(), *flags])
    link = process.says(r"http\S+")
    process.says("Next")
    page.goto(link)
    page.get_by_text("All markets share one account").wait_for()
    counts = page.evaluate(
        """() => [...Bokeh.documents[0].all_models].filter(it => it.data?.number)
            .map(it => it.data.number.reduce((a, b) => a + b))"""
    )
    expected = [f"{row['expected_sharpe']:z.2f}" for row in document("top", tmp_path / "r")["top"]]
    leaders = page.locator("table", has_text="Expected")
    assert leaders.locator("td:nth-child(4)").all_inner_texts() == expected
    refused = document("replay", tmp_path / "r")["crowded_out"]
    assert len(counts) == 2 and refused in counts and max(counts) > 0
