"""The groups of flags that the commands for jobs share. Settings check their values."""

from collections.abc import Callable

from orchestrator.cli.options import Decorated, flag, json_flag, reading_flags, section, together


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
        flag("--symbols NAMES", "A basket from a folder or a long file: all, or such as BTC,ETH."),
        flag("--warm-up", "Let indicators see the bars before --start."),
        flag("--benchmark FILE", "The bars that the feature beta is measured against."),
    )


instruments_flag = section(
    "Reading the bars",
    flag("--instruments FILE", "A table of each symbol's own asset class, costs and contract."),
)

_ACCOUNT = "Account and costs (rates need their unit, like 0.1%; defaults follow the asset class)"

max_open_flag = section(
    _ACCOUNT,
    flag(
        "--max-open N",
        "Trade all markets from one account, with so many positions at most; or none. "
        "[default: a run's own, or an account a market]",
    ),
)

_balance_flag = section(_ACCOUNT, flag("--balance MONEY", "The starting balance. [default: 10000]"))

cost_flags = section(
    _ACCOUNT,
    flag("--instruments FILE", "A table with a symbol column, and any of these for each market."),
    flag("--fee RATE", "On the traded value, each way."),
    flag("--maker-fee RATE", "For exits at the target. [default: --fee]"),
    flag("--slippage RATE", "Against the bot, on market orders."),
    flag("--spread AMOUNT", "Like 0.02% or 0.25points. [default: the file's spread column, or 0]"),
    flag("--commission MONEY", "For each share or contract, each way. [default: 0]"),
    flag("--min-commission MONEY", "For each fill. [default: 0]"),
    flag("--multiplier N", "Units of the asset in one contract or lot. [default: 1]"),
    flag("--lot-size N", "Round contracts down to a multiple of this. [default: any fraction]"),
    flag("--margin KIND", "isolated or cross."),
    flag("--swap-long RATE", "A year, on a long's value; negative earns."),
    flag("--swap-short RATE", "A year, on a short's value, such as a stock's borrowing fee."),
    flag("--interest RATE", "A year, on what a long borrows."),
    flag("--funding RATE", "Paid by longs at each interval. [default: the file's rates, or none]"),
    flag("--funding-interval SPAN", "1h, 2h, 4h or 8h. [default: 8h, or as the file's rates show]"),
    flag("--maintenance RATE", "The maintenance margin. [default: 0.4%]"),
    flag("--cost-factor X", "Multiply every cost but funding by this, for a stress test."),
    flag("--ruin RATE", "Stop trading below this share of the balance. [default: 10%]"),
)


account_flags = together(_balance_flag, cost_flags)

ranking_flags = section(
    "Ranking",
    flag(
        "--objective NAME",
        "sharpe_ratio, sortino_ratio, calmar_ratio, total_return, profit_factor, "
        "return_over_drawdown or worst_cycle_return. [default: sharpe_ratio]",
    ),
    flag("--combine HOW", "A basket's objectives: mean, median or worst. [default: mean]"),
    flag("--min-trades N", "Rank only bots with this many trades. [default: 30]"),
    flag("--max-drawdown RATE", "Rank only bots with no deeper drawdown."),
    flag("--max-liquidations N", "Rank only bots liquidated at most this often."),
    flag("--min-profitable-cycles N", "Rank only bots that gain in this many cycles. [default: 0]"),
    flag("--bars-per-year N", "For the annual ratios and CAGR. [default: from the timestamps]"),
)

window_flags = section(
    "Ranking",
    flag("--holdout RATE", "The last share of the bars, unseen by the search. [default: 20%]"),
    flag("--holdout-symbols NAMES", "Markets of a basket to keep from the search altogether."),
    flag(
        "--cycles N",
        "Cut the search window into parts, and close all positions after each. "
        "[default: trade it in one piece, and measure ten parts]",
    ),
)

storing_flags = section(
    "Output",
    flag("--top N", "Rows of the leaderboard. [default: 10]"),
    flag("--out FOLDER", "An empty folder for the run. [default: a new one under runs/]"),
    flag("--keep WHOSE", "Rows to store: auto, none, profitable or all. [default: auto]"),
)

search_flags = section(
    "Search",
    flag("--bots N", "How many to try; with evolution, a generation. [default: 1M]"),
    flag("--generations N", "Breed this many generations. [default: 1]"),
    flag("--seed N", "The same seed gives the same bots. [default: 0]"),
)

machine_flags = section(
    "Machines",
    flag("--device NAME", "auto, cpu or cuda. [default: auto]"),
    flag("--workers N", "[default: one a GPU, or one a core]"),
    flag("--batch-size N", "Ids a task. [default: adaptive]"),
    flag("--scheduler ADDRESS", "Use a Dask cluster that is already running."),
    flag("--tls FOLDER", "The certificates for that cluster."),
    flag("--insecure", "Allow the dashboard beyond loopback, with no login."),
    flag("--dashboard HOST:PORT", "Or off. [default: 127.0.0.1:8787, or a free port]"),
)

keep_dashboard_flag = section(
    "Machines", flag("--keep-dashboard", "Keep the dashboard up after the run, until Ctrl-C.")
)

looks_flag = section(
    "Earlier looks",
    flag("--looks FILE", "The record of holdouts seen, or off. [default: in your data folder]"),
)

choice_flags = section(
    "Choosing among a run's stored rows",
    flag("--where CONDITION", 'Such as "total_trades >= 50 and max_drawdown < 20%".'),
    flag("--sort METRIC", "The best first; --sort=-METRIC reverses. [default: fitness_score]"),
    flag("--distinct X", "The highest correlation of returns between two bots kept, such as 0.7."),
    flag("--limit N", "The most rows to take from each run, or all."),
)

config_flag = section(
    "Market", flag("--config FILE", "Settings in TOML, such as a run's job.toml.")
)


verdict_seed_flag = section(
    "Ranking", flag("--seed N", "For the verdict's random draws. [default: 0]")
)

backtest_flags = together(reading_flags, max_open_flag, account_flags, window_flags, ranking_flags)
run_flags = together(machine_flags, keep_dashboard_flag, storing_flags, looks_flag, json_flag)
