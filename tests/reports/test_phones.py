"""The report on a phone and by keyboard, in Chromium and in Firefox."""

import re

import pytest

from orchestrator.runs.leaderboard import featured_row
from tests.phones import BROWSERS, WIDTH, phone
from tests.reports.pages import HOSTILE_INDICATOR
from tests.reports.test_browser import ALL_DRAWN

pytestmark = pytest.mark.slow

SETTLED = "() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
# Cells of which one end can be seen and the other cannot, with each table scrolled this far.
CUT_CELLS = f"""async distance => {{
    const cut = []
    for (const box of document.querySelectorAll(".scroll")) {{
        if (!box.checkVisibility()) continue
        const row = box.querySelector("tbody tr")
        row.scrollIntoView({{block: "center"}})
        box.scrollLeft = distance
        await ({SETTLED})()
        for (const cell of row.cells) {{
            const text = new Range()
            text.selectNodeContents(cell)
            const {{left, right, top, height}} = text.getBoundingClientRect()
            const isSeen = x => cell.contains(document.elementFromPoint(x, top + height / 2))
            if (isSeen(left + 1) != isSeen(right - 1)) cut.push(cell.textContent)
        }}
    }}
    return cut
}}"""
CHART = """title => [...document.querySelectorAll(".plot")]
    .find(plot => plot.offsetParent && plot.ariaLabel == title)"""
# Where on the screen a row of the layer that has tooltips is drawn.
PLACE = f"""async ([title, row]) => {{
    const plot = ({CHART})(title)
    plot.scrollIntoView({{block: "center"}})
    await ({SETTLED})()
    const layer = packed.charts[plot.dataset.chart].layers.findIndex(it => it.tips.length)
    const {{data}} = sourcesOf.get(plot)[layer]
    const [{{frame}}, box] = [views.get(plot), plot.getBoundingClientRect()]
    const [x, y] = [frame.x_scale.compute(data.x.at(row)), frame.y_scale.compute(data.y.at(row))]
    return [box.left + x, box.top + y]
}}"""
TIP = """() => {
    const tip = document.getElementById("tip"), {left, right} = tip.getBoundingClientRect()
    const colours = [...tip.querySelectorAll("td")].map(cell => getComputedStyle(cell).color)
    const paper = getComputedStyle(tip).backgroundColor
    return {text: tip.hidden ? "" : tip.innerText, left, right, colours, paper}
}"""
OUTLINED = f"""() => {{
    const {{renderers, x_range}} = views.get(({CHART})("Trades")).model
    const {{x: [x], y: [y]}} = renderers.at(-1).data_source.data
    return x > x_range.start && x < x_range.end && [x, y]
}}"""


@pytest.fixture(scope="module", params=BROWSERS)
def tab(request, evolved, tmp_path_factory):
    with phone(request.param, tmp_path_factory.mktemp("profile")) as page:
        yield page


@pytest.fixture
def page(tab, evolved):
    tab.goto("about:blank")
    tab.goto((evolved.path / "report.html").as_uri())
    tab.wait_for_function(ALL_DRAWN)
    return tab


def click(page, selector, place=0):
    page.evaluate("([it, n]) => document.querySelectorAll(it)[n].click()", [selector, place])
    page.wait_for_function(ALL_DRAWN)


def contrast(*colours):
    """The ratio of the Web Content Accessibility Guidelines."""

    def luminance(colour):
        shares = (int(part) / 255 for part in re.findall(r"\d+", colour))
        linear = (it / 12.92 if it <= 0.04045 else ((it + 0.055) / 1.055) ** 2.4 for it in shares)
        return sum(w * it for w, it in zip((0.2126, 0.7152, 0.0722), linear, strict=True))

    dark, light = sorted(map(luminance, colours))
    return (light + 0.05) / (dark + 0.05)


def test_no_figure_is_cut_however_far_a_table_is_scrolled(page):
    click(page, ".panel.chosen summary")
    assert page.evaluate("() => document.documentElement.scrollWidth") <= WIDTH
    for distance in (0, 25, 70, 10_000):
        assert page.evaluate(CUT_CELLS, distance) == []


def test_the_names_that_stay_in_view_leave_room_for_figures(page):
    shares = page.evaluate(
        """() => [...document.querySelectorAll(".wide th.pinned")]
            .map(name => name.offsetWidth / name.closest(".scroll").clientWidth)"""
    )
    assert len(shares) > 3 and max(shares) < 0.7


def test_every_chart_has_a_scale(page):
    counts = page.evaluate(
        """() => [...views.values()].map(view =>
            view.axis_views.map(axis => axis.tick_coords.major[axis.dimension].length))"""
    )
    assert len(counts) > 8 and min(map(min, counts)) >= 2


def test_a_tap_near_a_mark_shows_its_values_in_both_themes(page, evolved):
    papers, top = set(), featured_row(evolved.result)
    ends = top["metrics"]["final_balance"] * (1 + top["holdout"]["total_return"])
    for _ in ("light", "dark"):
        for title, row, expected in (
            ("Equity", -1, "Equity"),
            ("Trades", 3, "Reason"),
            ("Indicators of the best bots", -1, "Used by"),
            ("Fitness of the population", 0, "Bots"),
        ):
            x, y = page.evaluate(PLACE, [title, row])
            page.touchscreen.tap(x - 2, y - 4)
            tip = page.evaluate(TIP)
            assert expected in tip["text"] and 0 <= tip["left"] < tip["right"] <= WIDTH
            assert min(contrast(colour, tip["paper"]) for colour in tip["colours"]) > 4.5
            if title == "Equity":
                shown = float(tip["text"].split()[-1].replace(",", ""))
                assert shown == pytest.approx(ends, rel=0.05)
        papers.add(tip["paper"])
        click(page, "#theme")
    assert len(papers) == 2


def test_a_long_name_is_whole_in_its_tooltip(page):
    texts = []
    for row in range(4):
        x, y = page.evaluate(PLACE, ["Indicators of the best bots", row])
        page.mouse.move(x - 2, y)
        texts.append(page.evaluate(TIP)["text"])
    assert any(HOSTILE_INDICATOR in text for text in texts)


def test_the_keyboard_reaches_a_trade_and_the_chart_outlines_it(page):
    page.evaluate("() => [...document.querySelectorAll('.panel.chosen summary')].at(-1).focus()")
    page.keyboard.press("Enter")
    for _ in range(11):  # past the box that scrolls, and the nine headings
        page.keyboard.press("Tab")
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    page.wait_for_function(OUTLINED)
    number, _, entered, _, price, *_ = page.evaluate(
        "() => [...document.querySelector('[data-link] .chosen').cells].map(it => it.textContent)"
    )
    x, y = page.evaluate(OUTLINED)
    assert number == "3" and y == pytest.approx(float(price.replace(",", "")), 1e-6)
    assert page.evaluate("time => TIP_FORMATS.time(time)", x) == entered


def test_a_reload_keeps_the_chosen_bot_and_the_theme(page, evolved):
    shown = """() => [document.querySelector(".panel.chosen").id,
        document.documentElement.style.colorScheme]"""
    click(page, "[data-panel]", 4)
    click(page, "#theme")
    click(page, "nav a[href='#population']")
    page.wait_for_function("() => location.hash == '#population' && history.state")
    page.reload()
    assert page.evaluate(shown) == [f"bot-{evolved.result['top'][4]['bot_id']}", "dark"]
