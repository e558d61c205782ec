"""The groups of flags that the commands for jobs share. Settings check their values."""

from collections.abc import Callable

from orchestrator.api import keywords
from orchestrator.cli.options import (
    Decorated,
    flag,
    flags_of,
    json_flag,
    reading_flags,
    section,
    together,
)


def market_flags(default: str = "a synthetic demo market") -> Callable[[Decorated], Decorated]:
    return section(
        "Market",
        flag(
            "--data FILE",
            f"Price bars; repeat it for a basket. [default: {default}]",
            multiple=True,
            callback=lambda context, flag, files: (
                list(files) if len(files) > 1 else next(iter(files), None)
            ),
        ),
        *flags_of(keywords.Basket),
    )


instruments_flag = section(
    "Reading the bars",
    flag("--instruments FILE", "A table of each symbol's own asset class, costs and contract."),
)

_ACCOUNT = "Account and costs (rates need their unit, like 0.1%; defaults follow the asset class)"

max_open_flag = section(_ACCOUNT, *flags_of(keywords.MaxOpen))
cost_flags = section(_ACCOUNT, *flags_of(keywords.Costs))
account_flags = together(section(_ACCOUNT, *flags_of(keywords.Balance)), cost_flags)
ranking_flags = section("Ranking", *flags_of(keywords.Ranking))
window_flags = section("Ranking", *flags_of(keywords.Windows))
verdict_seed_flag = section("Ranking", *flags_of(keywords.VerdictSeed))
storing_flags = section("Output", *flags_of(keywords.Storing))
search_flags = section("Search", *flags_of(keywords.Drawing))
machine_flags = section("Machines", *flags_of(keywords.Machines))
looks_flag = section("Earlier looks", *flags_of(keywords.Looks))
choice_flags = section("Choosing among a run's stored rows", *flags_of(keywords.Choosing))

keep_dashboard_flag = section(
    "Machines", flag("--keep-dashboard", "Keep the dashboard up after the run, until Ctrl-C.")
)

config_flag = section(
    "Market", flag("--config FILE", "Settings in TOML, such as a run's job.toml.")
)

backtest_flags = together(reading_flags, max_open_flag, account_flags, window_flags, ranking_flags)
run_flags = together(machine_flags, keep_dashboard_flag, storing_flags, looks_flag, json_flag)
