"""The Search page on a phone, in Chromium and in Firefox."""

import signal

import pytest

from tests.cluster.processes import ORCHESTRATOR
from tests.commands import write_prices
from tests.markets import uneven_markets
from tests.phones import BROWSERS, WIDTH, phone

pytestmark = pytest.mark.slow

# Bokeh puts each widget into a shadow tree of its own.
SHOWN = """selector => {
    const within = root => [...root.querySelectorAll("*")]
        .flatMap(it => [it, ...(it.shadowRoot ? within(it.shadowRoot) : [])])
    return within(document).filter(it => it.matches(selector) && it.checkVisibility())
}"""
SAYS = f"""words => ({SHOWN})("h1, h2, p").some(it => it.innerText.includes(words))"""
MENUS = f"""() => ({SHOWN})("select").length"""
CELLS = f"""() => ({SHOWN})("td").map(cell => {{
    const text = new Range()
    text.selectNodeContents(cell)
    const [own, room] = [text, cell].map(it => it.getBoundingClientRect())
    return [own.left - room.left, room.right - own.right, own.right]
}})"""
CHART = """async title => {
    const view = [...Bokeh.index.all_views()]
        .find(it => it.model.title?.text?.text?.includes(title))
    view.el.scrollIntoView({block: "center"})
    await new Promise(requestAnimationFrame)
    const box = view.el.getBoundingClientRect()
    return {
        place: [box.left + view.frame.x_scale.compute(0), box.top + view.frame.bbox.vcenter],
        tip: view.model.center.find(it => it.type == "Label").text,
        first: view.model.renderers[0].data_source.data.name[0],
    }
}"""


@pytest.mark.parametrize("browser", BROWSERS)
def test_figures_are_whole_taps_give_values_and_a_hung_link_is_said(browser, start, tmp_path):
    (tmp_path / "prices").mkdir()
    (tmp_path / "profile").mkdir()
    for bars in uneven_markets():
        write_prices(tmp_path / "prices" / f"{bars.symbol}.csv", bars)
    line = "submit --data prices --bots 300 --min-trades 10 --device cpu --workers 1 --out r"
    process = start(
        [*ORCHESTRATOR, *line.split(), "--dashboard", "127.0.0.1:0", "--keep-dashboard"]
    )
    link = process.says(r"http\S+")
    process.says("stays at")
    with phone(browser, tmp_path / "profile") as page:
        page.goto(link)
        page.wait_for_function(SAYS, arg="The best in detail")
        cells = page.evaluate(CELLS)
        assert len(cells) > 80 and page.evaluate(MENUS) == 1  # of markets: there is one job
        assert all(left >= 0 and right >= 0 and end <= WIDTH for left, right, end in cells)

        chart = page.evaluate(CHART, "share")
        page.touchscreen.tap(*chart["place"])
        shown = f"async name => (await ({CHART})('share')).tip.startsWith(`${{name}}: `)"
        process.until(lambda: page.evaluate(shown, chart["first"]))

        process.popen.send_signal(signal.SIGSTOP)
        page.wait_for_function(SAYS, arg="No news since")
        assert page.evaluate(MENUS) == 0
        process.popen.send_signal(signal.SIGCONT)
        page.wait_for_function(MENUS)
        assert not page.evaluate(SAYS, "No news since")
