"""The pages in Chromium."""

import shutil
from contextlib import contextmanager

import pytest

from orchestrator.runs.leaderboard import featured_row
from tests.reports.pages import HOSTILE_COLUMN, HOSTILE_SYMBOL, command

playwright = pytest.importorskip("playwright.sync_api")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium"),
]

ALL_DRAWN = """() => [...document.querySelectorAll(".plot")]
    .every(plot => !plot.offsetParent || "drawn" in plot.dataset)"""
VIEW = "plot => [...Bokeh.index].find(view => plot.contains(view.el))"
RANGES = f"""plot => {{
    const {{x_range, y_range}} = ({VIEW})(plot).model
    return [x_range.start, x_range.end, y_range.start, y_range.end]
}}"""
LAST_VALUE = f"plot => ({VIEW})(plot).model.renderers.at(-1).data_source.data.y.at(-1)"


@pytest.fixture(scope="module")
def browser(evolved, grid, trade_log):
    """After the runs, since Playwright's event loop is in the way of starting a cluster."""
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser
        browser.close()


@contextmanager
def opened(browser, path, width=1280, **options):
    """Fails if the page logs anything, opens a dialog or asks for anything but itself."""
    page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, **options)
    page.set_default_timeout(60_000)
    events, requests = [], []
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", lambda error: events.append(error))
    page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    if options.get("java_script_enabled", True):
        page.wait_for_function(ALL_DRAWN)
    yield page
    page.close()
    assert events == []
    assert len([url for url in requests if not url.startswith("data:")]) == 1


def shown_panel(page):
    return page.locator(".panel:visible")


def centre(plot):
    plot.scroll_into_view_if_needed()
    box = plot.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_choosing_zooming_and_pointing(browser, evolved):
    top = evolved.result["top"]
    with opened(browser, evolved.path / "report.html") as page:
        assert page.title() == page.inner_text("h1") == f"1,800 bots on {HOSTILE_SYMBOL}"
        assert (
            shown_panel(page).get_attribute("id") == f"bot-{featured_row(evolved.result)['bot_id']}"
        )

        page.locator("[data-panel]").nth(60).click()
        assert f"--bot {top[60]['bot_id']} --html" in shown_panel(page).inner_text()

        page.locator("[data-panel]").nth(7).click()
        page.wait_for_function(ALL_DRAWN)
        assert shown_panel(page).locator("h3").inner_text() == f"Bot {top[7]['bot_id']} rank 8"
        equity, _, trades, _ = shown_panel(page).locator(".plot").all()
        ends = top[7]["metrics"]["final_balance"] * (1 + top[7]["holdout"]["total_return"])
        assert equity.evaluate(LAST_VALUE) == pytest.approx(ends)

        whole, (x, y) = trades.evaluate(RANGES), centre(equity)
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x + 80, y, steps=3)
        page.mouse.up()
        start, end, low, high = trades.evaluate(RANGES)
        assert end - start < (whole[1] - whole[0]) / 5
        assert high - low < whole[3] - whole[2]
        page.mouse.dblclick(x, y)
        assert trades.evaluate(RANGES) == whole


def test_a_columns_name_is_text_in_a_heat_map(browser, trade_log):
    with opened(browser, trade_log.path / "report.html") as page:
        assert f"{HOSTILE_COLUMN} min" in page.inner_text("#parameters")
        assert page.locator("img").count() == 0


def test_a_bot_is_saved_as_a_strategy(browser, grid):
    with opened(browser, grid.path / "report.html") as page, page.expect_download() as download:
        shown_panel(page).get_by_text("Save for TradingView").click()
        assert download.value.path().read_text().startswith("//@version=6")


def test_sorting_trades_and_themes(browser, evolved):
    top = evolved.result["top"]
    with opened(browser, evolved.path / "report.html") as page:
        page.locator("#leaderboard th", has_text="Drawdown").first.get_by_role("button").click()
        calmest = min(top[:100], key=lambda row: round(row["metrics"]["max_drawdown"], 3))
        assert (
            page.locator("[data-panel]").first.get_attribute("data-panel")
            == f"bot-{calmest['bot_id']}"
        )

        equity, _, prices, _ = shown_panel(page).locator(".plot").all()
        whole = equity.evaluate(RANGES)
        shown_panel(page).locator("summary", has_text="in the search").click()
        shown_panel(page).locator("table[data-link] tbody tr").nth(3).click()
        start, end, low, high = equity.evaluate(RANGES)
        assert [start, end] == prices.evaluate(RANGES)[:2]
        assert end - start < (whole[1] - whole[0]) / 5 and high - low < (whole[3] - whole[2]) / 2

        assert "Cannot export to pine" in shown_panel(page).inner_text()

        paper = "() => getComputedStyle(document.body).backgroundColor"
        assert page.evaluate(paper) == "rgb(255, 255, 255)"
        page.click("#theme")
        page.wait_for_function(ALL_DRAWN)
        assert page.evaluate(paper) == "rgb(20, 24, 30)"


def test_a_pinch_zooms_and_a_phone_is_told_of_more_columns(browser, evolved):
    with opened(browser, evolved.path / "report.html", 390, has_touch=True) as page:
        table = page.locator("#leaderboard figure.table").first
        assert table.locator(".more").is_visible()
        assert all(cell.is_visible() for cell in table.locator("th").all())
        equity = shown_panel(page).locator(".plot").first
        whole, (x, y) = equity.evaluate(RANGES), centre(equity)
        touch = page.context.new_cdp_session(page)
        for kind, apart in (
            ("touchStart", 20),
            ("touchMove", 50),
            ("touchMove", 90),
            ("touchEnd", 0),
        ):
            points = [{"x": x + side * apart, "y": y, "id": side + 1} for side in (-1, 1) if apart]
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        page.wait_for_timeout(200)
        start, end, *_ = equity.evaluate(RANGES)
        assert end - start < (whole[1] - whole[0]) / 2


@pytest.mark.parametrize("name", ["grid", "trade_log"])
def test_grids_fit_a_phone(browser, request, name):
    path = request.getfixturevalue(name).path / "report.html"
    with opened(browser, path, 390, has_touch=True) as page:
        assert page.locator("#parameters .heat td.best").count() > 0
        assert page.evaluate("() => document.documentElement.scrollWidth") == 390


def test_a_bot_can_be_chosen_without_javascript(browser, grid):
    with opened(browser, grid.path / "report.html", java_script_enabled=False) as page:
        assert page.locator(".finding h3").inner_text() == "Inconclusive"
        page.locator("[data-panel] a").nth(2).click()
        assert shown_panel(page).get_attribute("id") == f"bot-{grid.result['top'][2]['bot_id']}"


def test_a_replays_page(browser, evolved, tmp_path):
    path = tmp_path / "bot.html"
    assert command("replay", evolved.path, "--window", "holdout", "--html", path) == 0
    with opened(browser, path) as page:
        final = featured_row(evolved.result)["holdout"]["final_balance"]
        assert page.locator(".plot").first.evaluate(LAST_VALUE) == pytest.approx(final)
