"""What a run's page shows of each bot of its leaderboard. The first few are replayed for it."""

from collections.abc import Collection, Iterator, Sequence

from orchestrator.bots.definition import Bot
from orchestrator.engine.replayer import replay_each
from orchestrator.errors import InputError
from orchestrator.exports.freqtrade_config import CONFIG_SUFFIX
from orchestrator.exports.targets import TARGETS, origin_in, write_strategy
from orchestrator.figures import sentence_case
from orchestrator.jobs.backtests.job import BotJob
from orchestrator.reports.blocks import Attachment, Block, Downloads, Folded, Text
from orchestrator.reports.views.bot import stored_blocks
from orchestrator.reports.views.markets import markets_tables
from orchestrator.reports.views.ranking import named_ids
from orchestrator.reports.views.replay import Replays, account_block, trades_by_market
from orchestrator.reports.views.trades import price_layers, trades_table
from orchestrator.runs.results import BotResult, BotRow
from orchestrator.text import counted

CHARTED = 20
_LISTED_TRADES_A_PAGE = 2400
_LISTED_MARKETS_A_PAGE = 2000
_REPLAYED = (
    "These figures come from a replay, and so are today's, with returns on equity. The "
    "leaderboard's, and any table's by market, are an earlier release's."
)


def bot_panels(rows: Sequence[BotRow], result: BotResult, job: BotJob) -> dict[int, list[Block]]:
    """By id."""
    named, panels = named_ids(result)[:CHARTED], {}
    rows = sorted(rows, key=lambda row: row["bot_id"] not in named)
    charted, prices = rows[:CHARTED], price_layers(job.traded_bars, job.search_bars)
    listed = _LISTED_TRADES_A_PAGE // (len(charted) * (1 + job.has_holdout))
    for row, replays in zip(charted, _replays(charted, job), strict=True):
        link, is_named = str(row["bot_id"]), row["bot_id"] in named
        # Costs are worked out market by market, which is slow for many bots on many markets.
        has_costs = is_named or not job.universe.is_basket
        idle = row.get("idle_rules", ())
        blocks = [account_block(replays, prices, link, listed, len(charted), has_costs, idle)]
        if job.universe.is_basket:
            blocks += _by_market(row, replays, len(charted), named)
        else:
            blocks += _trade_lists(replays, link, listed)
        caution = [Text(_REPLAYED, "caution")] * ("earlier_release" in result)
        panels[row["bot_id"]] = [*caution, *blocks, *_exports(row, result, job)]
    for row in rows[CHARTED:]:
        more = _more(row, f"Only {CHARTED} bots have charts here. With")
        panels[row["bot_id"]] = [*stored_blocks(row, result), *more]
    return panels


def _replays(rows: Sequence[BotRow], job: BotJob) -> Iterator[Replays]:
    bots = [Bot.checked(row["bot"]) for row in rows]
    names = ["Search", "Holdout"] if job.has_holdout else ["Search"]
    windows = [replay_each(bots, job.window(name.lower()), job.settings) for name in names]
    return (dict(zip(names, own, strict=True)) for own in zip(*windows, strict=True))


def _trade_lists(replays: Replays, link: str, most: int) -> list[Block]:
    lists, earlier = list[Block](), 0
    for name, replay in replays.items():
        if count := len(replay.positions):
            title = f"{counted(count, 'trade')} in the {name.lower()}"
            lists.append(Folded(title, [trades_table(replay, most, link, earlier)]))
        earlier += count
    return lists


def _by_market(row: BotRow, replays: Replays, bots: int, named: Collection[int]) -> list[Block]:
    most = _LISTED_MARKETS_A_PAGE // bots
    searched, *unseen = markets_tables(row["markets"], row.get("unseen"), most)
    if row["bot_id"] in named:
        return [searched, trades_by_market(replays, _replay_command(row), len(named)), *unseen]
    more = _more(row, "For this bot's costs, and its trades on each market, with")
    return [searched, *unseen, *more]


def _more(row: BotRow, lead: str) -> list[Block]:
    command = f"{_replay_command(row)} --html bot.html"
    return [Text(f"{lead} the run's folder as RUN:", "note"), Text(command, "command")]


def _replay_command(row: BotRow) -> str:
    return f"orchestrator replay RUN --bot {row['bot_id']}"


def _exports(row: BotRow, result: BotResult, job: BotJob) -> list[Block]:
    bot_id, files, refusals = row["bot_id"], [], list[Block]()
    origin = origin_in(job, result, bot_id, f"bot {bot_id}, saved from its run's report")
    for name, target in TARGETS.items():
        try:
            code, config = write_strategy(Bot.checked(row["bot"]), origin, name, f"Bot{bot_id}")
            files.append(
                Attachment(f"Save for {target.title}", f"Bot{bot_id}{target.suffix}", code)
            )
            if config:
                files.append(Attachment("Save its config", f"Bot{bot_id}{CONFIG_SUFFIX}", config))
        except InputError as error:
            refusals.append(Text(f"{sentence_case(str(error))}.", "note"))
    return [*[Downloads(files)] * bool(files), *refusals]
