"""The terminal and the page show the same views. The runs are the stored ones."""

import json
import re
import shutil

import pyarrow.parquet as pq
import pytest

import orchestrator
from orchestrator.databank.conditions import figure_names
from orchestrator.figures import figure_cells, metric
from orchestrator.reports.terminal import draw, streams
from orchestrator.reports.views.portfolio import portfolio_view
from orchestrator.reports.views.validation import validation_view
from orchestrator.runs.folder import FORMAT_VERSION, RunFolder
from tests.commands import command, document
from tests.format.stored import FOLDER
from tests.reports.pages import charts_of, text_of

KINDS = ["search", "evolution", "grid", "basket", "retest", "trade_grid"]
TERMINALS_OWN = re.compile(r"It took \d+s on|.*[▁█]|  Open positions are drawn|[─│ ]*$")


@pytest.fixture
def run(kind, tmp_path):
    return shutil.copytree(FOLDER / str(FORMAT_VERSION) / kind, tmp_path / kind)


def set_width(monkeypatch, width):
    for module in (draw, streams):
        monkeypatch.setattr(module, "WIDTH", width)


@pytest.fixture
def wide(monkeypatch):
    """A terminal that leaves out no column."""
    set_width(monkeypatch, 2000)


def bare(text):
    """Without what only typesetting changes."""
    signs = str.maketrans("\N{MINUS SIGN}\N{EN DASH}│:,", "--   ")
    return f" {' '.join(text.translate(signs).lower().split())} "


def assert_on_page_in_order(printed, html, conclusion=None):
    """Every line: headings, columns, rows and sentences. A page starts with its conclusion."""
    lines = printed.partition("\nNext\n")[0].splitlines()[1:]
    lines = [line for line in lines if not TERMINALS_OWN.match(line)]
    assert len(lines) > 10
    page, end = bare(text_of(html)), lines.index(conclusion) if conclusion else len(lines)
    for part in (lines[:end], lines[end:]):
        place = 0
        for line in part:
            assert bare(line) in page[place:], line
            place = page.index(bare(line), place) + len(bare(line)) - 1


def page_of(run):
    return orchestrator.open_run(run).report().read_text("utf-8")


@pytest.mark.parametrize("kind", KINDS)
def test_a_run(run, wide):
    printed, html = command("top", run).out, page_of(run)
    assert f"<h1>{printed.splitlines()[0]}</h1>" in html
    assert_on_page_in_order(printed, html, "Verdict")


@pytest.mark.parametrize("kind", ["search"])
def test_a_validation_and_a_portfolio(run, wide, capsys):
    folder, html = RunFolder.open(run), page_of(run)
    draw.print_view(validation_view(folder.read("validation.json"), folder))
    assert_on_page_in_order(capsys.readouterr().out, html)
    draw.print_view(portfolio_view(folder.read("portfolio.json"), False, None))
    assert_on_page_in_order(capsys.readouterr().out.partition("\n")[2], html)


@pytest.mark.parametrize(
    ("kind", "flags"), [("search", ()), ("basket", ()), ("basket", ("--max-open", 1))]
)
def test_a_replay(run, flags, wide, tmp_path):
    printed = command("replay", run, *flags, "--html", tmp_path / "bot.html").out
    assert_on_page_in_order(printed, (tmp_path / "bot.html").read_text("utf-8"), "Backtest")


@pytest.mark.parametrize("kind", ["basket", "trade_grid"])
def test_a_confirmed_row_beyond_the_top_is_listed_and_chosen(run, wide):
    result = json.loads((run / "result.json").read_text())
    first, _, third = result["top"]
    result["verdict"]["finalists"][2] |= {"confirmed": True, "p_value": 0.01}
    (run / "result.json").write_text(json.dumps(result | {"top": [first], "confirmed": [third]}))
    printed, html = command("top", run).out, page_of(run)
    assert re.search(rf"^3 +{third['bot_id']} +│", printed, re.M)
    assert f" {third['bot_id']}, rank 3, which the verdict confirms" in printed
    assert_on_page_in_order(printed, html, "Verdict")
    chosen = html.partition(f'class="panel chosen" id="bot-{third["bot_id"]}"')[2]
    assert ("Each market&#39;s trades" if "markets" in third else "This combination") in chosen


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("width", [80, 100])
def test_results_and_replays_fit_the_terminal(run, width, monkeypatch):
    set_width(monkeypatch, width)
    lines = (command("top", run).out + command("replay", run).out).splitlines()
    assert max(len(line) for line in lines if str(run) not in line) <= width


@pytest.mark.parametrize("kind", ["search", "evolution", "basket", "trade_grid"])
def test_whatever_sorts_the_rows_has_a_column(run):
    stored = pq.read_schema(next((run / "results").glob("*.parquet"))).names
    for key in sorted({*figure_names(stored)} - {"bot_id", "fitness_score"}):
        flags = ("top", run, f"--sort=-{key}", "--limit", 1, "--looks", "off")
        (row,), lines = document(*flags)["top"], command(*flags).out.splitlines()
        (value,) = figure_cells(row["metrics"], [key])
        place = next(place for place, line in enumerate(lines) if line.startswith("#"))
        headings, _, cells = lines[place : place + 3]
        end = re.search(rf"[│ ] {re.escape(metric(key).heading)}( |$)", headings).end()
        assert value and cells[:end].rstrip().endswith(f" {value}"), key


@pytest.mark.parametrize("kind", ["basket"])
def test_a_baskets_fitness_is_not_named_after_a_figure_of_its_curve(run):
    (chart,) = charts_of(page_of(run), "Fitness of the population")
    assert chart["x"]["title"] == "Fitness in the search"
