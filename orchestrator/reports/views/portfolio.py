"""What `orchestrator portfolio` put together."""

from orchestrator.figures import CURVE_FIGURES, headings, sentence_case
from orchestrator.portfolio.portfolio_json import Mix, Outcome, Portfolio, member_names
from orchestrator.reports.blocks import (
    Block,
    Cell,
    Columns,
    HeatMap,
    HeatMaps,
    Scale,
    Section,
    Table,
    Text,
)
from orchestrator.reports.views.cells import figure_cells, number, percent
from orchestrator.reports.views.equity import STORED_THINNED, WindowCurves, growth_charts


def portfolio_section(portfolio: Portfolio, balance: float) -> Section:
    mix = portfolio["mixes"][portfolio["weighting"]]
    stretches = [WindowCurves.stored(mix["search"]["curve"], balance)]
    caption = "The members and their weights were chosen from the search window alone"
    if mix["holdout"] is not None:
        stretches.append(WindowCurves.stored(mix["holdout"]["curve"], balance, held_out=True))
        caption += ", so only the shaded part is a test"
    name = f"Portfolio, {_name(portfolio['weighting']).lower()}"
    details: list[list[Block]] = [[_members(portfolio, mix)]]
    if len(portfolio["members"]) > 1:
        details.append([_correlations(portfolio)])
    blocks: list[Block] = [
        Text(portfolio["text"]),
        *(Text(note, "note") for note in portfolio["notes"]),
        *growth_charts(stretches, name, balance, f"{caption}. {STORED_THINNED}", "portfolio"),
        _outcomes(portfolio),
        Columns(details),
    ]
    return Section("Portfolio", blocks)


def _name(weighting: str) -> str:
    return "Equal weights" if weighting == "equal" else sentence_case(weighting.replace("_", " "))


def _outcomes(portfolio: Portfolio) -> Table:
    mixes = portfolio["mixes"]
    outcomes = {name: mix["holdout"] or mix["search"] for name, mix in mixes.items()}
    window = "holdout" if mixes[portfolio["weighting"]]["holdout"] else "search"
    market = portfolio["buy_and_hold"][window]
    keys = [key for key in CURVE_FIGURES if key in (market or ())]  # Earlier releases stored fewer.
    rows: list[list[str | Cell]] = [
        [
            _name(name) + " (drawn)" * (name == portfolio["weighting"]),
            *figure_cells(outcome, keys),
            *_risks(outcome),
        ]
        for name, outcome in outcomes.items()
    ]
    tail = f"{100 * (1 - portfolio['confidence']):.4g}%"
    return Table(
        ["Weighting", *headings(keys), *["At risk", "Shortfall"] * 2],
        rows,
        caption=f"The value at risk is the loss that the worst {tail} of days or bars reach, and "
        "the expected shortfall is their average loss. A dash means too few to tell.",
        groups={1: f"In the {window}", 1 + len(keys): "A day", 3 + len(keys): "A bar"},
        footer=["Buy and hold", *figure_cells(market, keys), *[""] * 4],
    )


def _risks(outcome: Outcome) -> list[str]:
    return [
        percent(loss, 2)
        for risk in (outcome["day_risk"], outcome["bar_risk"])
        for loss in (risk["value_at_risk"], risk["expected_shortfall"])
    ]


def _members(portfolio: Portfolio, mix: Mix) -> Table:
    rows = [
        [
            name,
            member.get("market", ""),
            str(member["rank"]),
            percent(weight),
            number(member["search_sharpe"]),
            number(member["holdout_sharpe"]),
        ]
        for name, member, weight in zip(
            member_names(portfolio), portfolio["members"], mix["weights"], strict=True
        )
    ]
    caption = (
        f"Taken from the best {portfolio['candidates']:,}, with no two correlated by more than "
        f"{portfolio['max_correlation']:g}. A weight is a share of the starting balance."
    )
    headers = ["Bot", "Market", "Rank", "Weight", "Search", "Holdout"]
    return Table(headers, rows, "Members", caption, words=2, groups={4: "Sharpe ratio"})


def _correlations(portfolio: Portfolio) -> HeatMaps:
    names, scale = member_names(portfolio), Scale(-1, 0, 1, number)
    caption = "Of returns in the search. Blue bots move together, red ones against each other."
    values = portfolio["correlations"]
    return HeatMaps([HeatMap(names, names, values, scale, title="Correlations", caption=caption)])
