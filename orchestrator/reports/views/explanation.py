"""What each part of the bots did for them, and which of that is beyond luck."""

import textwrap
from collections.abc import Sequence

from orchestrator.reports.blocks import Block, Cell, Column, Section, Table, Text, Tone, View
from orchestrator.reports.views.cells import words
from orchestrator.reports.views.run import synthetic_notice
from orchestrator.runs.results import Explanation, PartEffect, RunExplanation
from orchestrator.shell import quote_argument
from orchestrator.text import counted

_TITLE = "What helped"
_KINDS = {
    "indicator": "Indicators",
    "rule": "Rules",
    "hours": "Hours",
    "filter": "Filters",
    "exit": "Exits",
    "entry": "Entries",
    "votes": "Rules and votes a bot",
    "side": "Sides",
    "parameter": "Parameters",
}
_BEST, _WORST, _PARAMETERS = 6, 3, 40  # rows of a kind
_NAME_WIDTH = 56  # in a terminal
_METHOD = (
    "Effect is the Sharpe ratio of the bots with a part less that of the others, before costs and "
    "without the market's drift. Costs and Drift are what those two add to it: they are no edge, "
    "and are not tested."
)
_AHEAD = (
    "A filter or an exit serves good rules and their mirror images alike, so parts that set no "
    "direction are judged on the bots that were ahead so far, period by period."
)


def explanation_view(explained: RunExplanation) -> View:
    market = explained["market"]
    intro = [*synthetic_notice(market["synthetic"]), *_summary(explained)]
    sections = [Section(_TITLE, _tables(explained["parts"], _NAME_WIDTH))] * bool(
        explained["parts"]
    )
    if "config" in explained:
        narrowed = ", ".join(explained["narrowed"])
        change = f"narrows {narrowed}" if narrowed else "has a new seed, and the same space"
        command = f"orchestrator submit {quote_argument(explained['config'])}"
        steps = [Text(f"The config {change}:"), Text(command, "command")]
        sections.append(Section("Next", steps))
    return View(f"The parts of the bots on {market['symbol']}", intro, sections)


def explanation_section(explanation: Explanation | None) -> Section:
    """For a page. An earlier release's run has stored none."""
    if explanation is None:
        blocks: list[Block] = [Text("This run is older than these figures. To work them out:")]
    else:
        more = "To look at more bots, or to write a config for the next search with --out:"
        blocks = [*_summary(explanation), *_tables(explanation["parts"]), Text(more, "note")]
    return Section(_TITLE, [*blocks, Text("orchestrator explain RUN", "command")])


def _summary(explanation: Explanation) -> list[Block]:
    parts, bots = explanation["parts"], counted(explanation["sampled"], "bot")
    if not parts:
        return [Text(f"The sample has {bots} that traded: too few, or too alike, to compare.")]
    marked = [part["effect"] > 0 for part in parts if part["beyond_luck"]]
    found = f"{sum(marked):,} helped and {marked.count(False):,} hurt" if marked else "none stands"
    text = (
        f"Of {counted(len(parts), 'part')}, {found} beyond luck, allowing for their number. That "
        f"is in the search window, for a sample of {bots}, good and bad."
    )
    return [Text(text + " The differences below may well be chance." * (not marked))]


def _tables(parts: Sequence[PartEffect], width: int | None = None) -> list[Block]:
    blocks: list[Block] = []
    for kind, title in _KINDS.items():
        if own := [part for part in parts if part["kind"] == kind]:
            shown = _shown(own, _PARAMETERS if kind == "parameter" else _BEST)
            marked = sum(part["beyond_luck"] for part in own)
            blocks.append(_table(shown, f"{title}: {marked:,} of {len(own):,} beyond luck", width))
    is_grid = any(part["kind"] == "parameter" for part in parts)
    return [*blocks, Text(_METHOD + f" {_AHEAD}" * (not is_grid), "note")] if blocks else []


def _shown(parts: Sequence[PartEffect], most: int) -> list[PartEffect]:
    """The best, those beyond luck first, and the worst of those that surely hurt."""
    helped = [part for part in parts if part["beyond_luck"] and part["effect"] > 0]
    hurt = [part for part in parts if part["beyond_luck"] and part["effect"] <= 0]
    best = [*helped, *(part for part in parts if not part["beyond_luck"])][:most]
    return sorted([*best, *hurt[-max(_WORST, most - len(best)) :]], key=lambda it: -it["effect"])


def _table(parts: Sequence[PartEffect], title: str, width: int | None) -> Table:
    def signed(value: float, tone: Tone = "") -> Cell:
        return Cell(f"{value:+z.2f}", tone)

    tones: list[Tone] = [
        ("gain" if part["effect"] > 0 else "loss") if part["beyond_luck"] else "" for part in parts
    ]
    names = (it["name"] + (f", {it['reading']}" if it["reading"] else "") for it in parts)
    columns = [
        words(
            "Part",
            (textwrap.shorten(it, width, placeholder=" ...") if width else it for it in names),
        ),
        Column("Bots", [f"{part['bots']:,}" for part in parts], spare=2),
        Column(
            "Effect", [signed(it["effect"], tone) for it, tone in zip(parts, tones, strict=True)]
        ),
        Column("Beyond luck", [Cell("yes" if tone else "no", tone) for tone in tones]),
        Column("Costs", [signed(part["from_costs"]) for part in parts]),
        Column("Drift", [signed(part["from_drift"]) for part in parts], spare=1),
    ]
    return Table(columns, title)
