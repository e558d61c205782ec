"""Several markets at once: from files, folders, long or wide tables, and mappings."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import PurePath
from typing import Any, NamedTuple

from orchestrator.data.bars import Bars
from orchestrator.data.read.copies import find_copies
from orchestrator.data.read.extraction import Part, choose_symbol, markets_in
from orchestrator.data.read.market_files import (
    File,
    MarketFiles,
    are_several_markets,
    choose_market,
    common_length,
    group_files,
    list_files,
    match_symbol,
    of_one_length,
    open_files,
    path_of,
)
from orchestrator.data.read.reader import (
    NO_OPTIONS,
    UNNAMED,
    Reading,
    check_options,
    read_parts,
    read_source,
)
from orchestrator.data.read.source_table import NoDataError, SourceTable
from orchestrator.data.read.sources import find_files, read_tables
from orchestrator.data.settings import ReadOptions
from orchestrator.data.timeframes import DAY, bar_seconds, format_span
from orchestrator.errors import InputError, located, unknown_name
from orchestrator.text import listed, name_key

EVERY_MARKET = "all"
_NAMED_IN_A_WARNING = 3


class Markets(NamedTuple):
    bars: list[Bars]  # sorted by symbol. A symbol like BTC/USDT is no file name
    warnings: list[str]


@dataclass(frozen=True)
class _Candidate:
    """A market that has been found, and is read only if it is wanted."""

    symbol: str
    read: Callable[[], Reading]
    file: PurePath | None = None  # if it has files to itself
    file_symbol: str = ""


def read_markets(
    data: Any,
    options: ReadOptions = NO_OPTIONS,
    symbols: str | Sequence[str] | None = None,
    max_markets: int | None = None,
) -> Markets:
    """`data` is a source, a list of sources, or a mapping from symbols to sources.

    `symbols` is "all", "A,B" or a list; without it, each source must hold one market, unless the
    only one is a folder.
    """
    readings, warnings = read_basket(data, options, symbols, max_markets)
    return Markets([reading.bars for reading in readings], warnings)


def read_basket(
    data: Any,
    options: ReadOptions,
    symbols: str | Sequence[str] | None,
    max_markets: int | None = None,
) -> tuple[list[Reading], list[str]]:
    sources = list(data) if isinstance(data, list | tuple) else [data]
    if not sources:
        raise InputError("the list of markets is empty")
    if symbols is None and len(sources) == 1 and _is_basket_folder(sources[0], options):
        symbols = EVERY_MARKET
    if symbols is None and len(sources) == 1 and not maps_symbols(sources[0]):
        reading = read_source(sources[0], options)
        return [reading], list(reading.bars.warnings)
    if symbols is not None and options.symbol is not None:
        raise InputError("--symbol takes one market and --symbols a basket; give only one of them")
    check_options(options)
    collector = _Collector(options, symbols, max_markets)
    found = collector.read(sources)
    if options.timeframe is None:
        _check_lengths([reading.bars for _, reading in found])
    readings = sorted(_named(found), key=lambda reading: reading.bars.symbol)
    copies = find_copies([reading.bars for reading in readings])
    notes = collector.notes()
    if copies:
        pairs = [" = ".join(readings[at].bars.symbol for at in pair) for pair in copies.items()]
        notes.append(f"the same market is given twice, and counts once: {listed(pairs, 4)}")
    readings = [reading for number, reading in enumerate(readings) if number not in copies]
    return readings, notes + _summed(readings)


def _is_basket_folder(source: Any, options: ReadOptions) -> bool:
    if options.symbol is not None or not isinstance(source, str | os.PathLike):
        return False
    files = find_files(source)
    return len(files) > 1 and are_several_markets(group_files(files))


def is_subset(symbols: str | Sequence[str] | None) -> bool:
    return symbols not in (None, EVERY_MARKET, [EVERY_MARKET])


def maps_symbols(source: Any) -> bool:
    """A mapping of columns holds lists or series instead."""
    return isinstance(source, Mapping) and any(
        isinstance(value, str | os.PathLike | Mapping) or hasattr(type(value), "columns")
        for value in source.values()
    )


class _Collector:
    """Reads the wanted markets one by one, and passes over those that have no bars."""

    def __init__(
        self, options: ReadOptions, symbols: str | Sequence[str] | None, max_markets: int | None
    ) -> None:
        self._options, self._splits, self._max_markets = options, symbols is not None, max_markets
        names = symbols.split(",") if isinstance(symbols, str) else map(str, symbols or ())
        self._wanted = list(dict.fromkeys(filter(None, map(str.strip, names))))
        if self._splits and not self._wanted:
            raise InputError("--symbols is empty; give all, or names like BTC/USDT,ETH/USDT")
        if self._wanted == [EVERY_MARKET]:
            self._wanted = []
        self._empty: dict[str, NoDataError] = {}
        self._repeated: list[str] = []

    def read(self, sources: list[Any]) -> list[tuple[_Candidate, Reading]]:
        self._check_count(len(self._wanted))
        candidates = self._candidates(sources)
        found = []
        for candidate in self._chosen(list(candidates)) if self._wanted else candidates:
            with located(None if candidate.file else candidate.symbol):
                try:
                    found.append((candidate, candidate.read()))
                except NoDataError as error:
                    self._empty[candidate.symbol] = error
            self._check_count(len(found))
        if not found:
            raise next(iter(self._empty.values()))
        return found

    def _check_count(self, markets: int) -> None:
        if self._max_markets is not None and markets > self._max_markets:
            raise InputError(
                f"a basket may have {self._max_markets:,} markets, and this one has more; "
                "choose some with --symbols"
            )

    def notes(self) -> list[str]:
        notes = []
        if self._empty:
            first = min(self._empty)
            notes.append(
                f"left out {listed(sorted(self._empty), 4)} for want of bars "
                f"({first}: {self._empty[first]})"
            )
        if self._repeated:
            notes.append(f"a file is given twice, and counts once: {listed(self._repeated, 4)}")
        return notes

    def _chosen(self, candidates: list[_Candidate]) -> list[_Candidate]:
        chosen: dict[int, None] = {}
        symbols = [candidate.symbol for candidate in candidates]
        for wanted in self._wanted:
            for names in (symbols, [candidate.file_symbol for candidate in candidates]):
                if (found := match_symbol(wanted, list(dict.fromkeys(names)))) is not None:
                    chosen |= dict.fromkeys(at for at, name in enumerate(names) if name == found)
                    break
            else:
                if match_symbol(wanted, list(self._empty)) is None:
                    raise unknown_name("symbol", wanted, symbols)
        return [candidates[number] for number in chosen]

    def _candidates(self, sources: list[Any]) -> Iterator[_Candidate]:
        paths = [source for source in sources if isinstance(source, str | os.PathLike)]
        groups = self._groups(paths)
        names = [group.name for group in groups]
        named = {match_symbol(wanted, list(dict.fromkeys(names))) for wanted in self._wanted}
        if named and None not in named:
            groups = [group for group in groups if group.name in named]
        yield from self._in_files(groups)
        for source in sources:
            if maps_symbols(source):
                self._check_count(len(self._wanted or source))
                for symbol, value in source.items():
                    read = partial(read_source, value, self._options, str(symbol))
                    yield _Candidate(str(symbol), read)
            elif isinstance(source, Bars):
                yield _Candidate(source.symbol, partial(read_source, source, self._options))
            elif not isinstance(source, str | os.PathLike):
                yield from self._in_tables(read_tables(source))

    def _groups(self, paths: list[Any]) -> list[MarketFiles]:
        """Files given one by one are parts of one market if they share a folder and a symbol."""
        groups: list[MarketFiles] = []
        loose: dict[PurePath, list[File]] = {}
        seen: set[str] = set()
        for path in sorted(paths, key=os.fspath):
            files, fresh = list_files(path, encoding=self._options.encoding), []
            for file in files:
                if (real := os.path.realpath(path_of(file))) in seen:
                    self._repeated.append(path_of(file).name)
                else:
                    seen.add(real)
                    fresh.append(file)
            if len(files) == 1 and fresh:
                loose.setdefault(PurePath(path).parent, []).extend(fresh)
            elif fresh and self._splits:
                groups += group_files(fresh)
            elif fresh:
                groups.append(choose_market(group_files(fresh), self._options.symbol))
        return groups + [group for files in loose.values() for group in group_files(files)]

    def _in_files(self, groups: list[MarketFiles]) -> Iterator[_Candidate]:
        shared: list[SourceTable] = []  # such as a file a day, each with every market
        options = self._options
        options = replace(options, timeframe=options.timeframe or common_length(groups))
        for group in groups:
            try:
                files = of_one_length(group.bars, options)
                tables = open_files(files, encoding=self._options.encoding)
            except NoDataError as error:
                self._empty[group.name] = error
                continue
            markets = markets_in(tables, self._options)
            symbol, parts = next(iter(markets.items()))
            is_unnamed = parts[0].roles["symbol"] and match_symbol(symbol, [group.name]) is None
            if self._splits and (len(markets) > 1 or is_unnamed):
                shared += tables
                continue
            if len(markets) > 1:
                symbol = choose_symbol(markets, self._options.symbol, tables[0].label)
            self._check_count(len(self._wanted or groups))  # now that a file is seen to be a market
            parts, symbol = markets[symbol], symbol or group.name
            read = partial(read_parts, parts, symbol, self._options, group.funding)
            yield _Candidate(symbol, read, path_of(group.bars[0]), group.name)
        if shared:
            yield from self._in_tables(shared)

    def _in_tables(self, tables: list[SourceTable]) -> Iterator[_Candidate]:
        markets: dict[str, list[Part]] = markets_in(tables, self._options)
        if len(markets) > 1 and not self._splits:
            symbol = choose_symbol(markets, self._options.symbol, tables[0].label)
            markets = {symbol: markets[symbol]}
        self._check_count(len(self._wanted or markets))
        for symbol, parts in markets.items():
            name = symbol or UNNAMED
            yield _Candidate(name, partial(read_parts, parts, name, self._options))


def _check_lengths(markets: list[Bars]) -> None:
    by_length: dict[str, list[str]] = {}
    for bars in sorted(markets, key=lambda bars: bars.symbol):
        if seconds := bar_seconds(bars.time):
            months = round(seconds / (30.4 * DAY)) if seconds >= 28 * DAY else 0
            span = f"{months}mo" if months else format_span(seconds)
            by_length.setdefault(span, []).append(bars.symbol)
    if len(by_length) > 1:
        held = "; ".join(f"{span} in {listed(names, 3)}" for span, names in by_length.items())
        raise InputError(
            f"a basket has one timeframe, but the bars are {held}. "
            "Resample them to one with --timeframe, or choose with --symbols"
        )


def _named(found: list[tuple[_Candidate, Reading]]) -> list[Reading]:
    """Markets that share a symbol are told apart by their files, their folders, or a number."""
    found = sorted(found, key=lambda pair: (pair[0].symbol, str(pair[0].file)))
    names = [" ".join(re.sub(r"[\x00-\x1f\x7f-\x9f,]", " ", it.symbol).split()) for it, _ in found]
    renamings: tuple[Callable[[_Candidate, str], str], ...] = (
        lambda it, name: it.file_symbol or name,
        lambda it, name: f"{it.file.parent.name}_{name}".lstrip("_") if it.file else name,
    )
    for rename in renamings:
        uses = Counter(map(name_key, names))
        names = [
            rename(candidate, name) if uses[name_key(name)] > 1 else name
            for (candidate, _), name in zip(found, names, strict=True)
        ]
    uses, readings = Counter(names), {}
    for number in sorted(range(len(found)), key=lambda at: _tie(found[at][1], uses[names[at]])):
        name, reading = names[number], found[number][1]
        numbered = (f"{name}_{copy}" for copy in count(1))
        if uses[name] > 1 or not name:
            name = next(it for it in numbered if it not in readings and it not in uses)
        readings[name] = replace(reading, bars=replace(reading.bars, symbol=name))
    return list(readings.values())


def _tie(reading: Reading, same_named: int) -> str:
    """Numbers go by the bars themselves, so that the order of the sources never matters."""
    return reading.bars.checksum() if same_named > 1 else ""


def _summed(readings: list[Reading]) -> list[str]:
    """One warning of each kind: which markets have it, and the first one's own words."""
    if len(readings) == 1:
        return list(readings[0].bars.warnings)
    kinds: dict[str, dict[str, str]] = {}
    for reading in readings:
        for warning in reading.bars.warnings:
            kind = kinds.setdefault(_kind(warning, reading.files), {})
            kind.setdefault(reading.bars.symbol, warning)
    summed = []
    for warnings in kinds.values():
        (first, warning), *others = warnings.items()
        names = ", ".join(symbol for symbol, _ in others[:_NAMED_IN_A_WARNING])
        names += f" and {len(others) - _NAMED_IN_A_WARNING:,} more" * (
            len(others) > _NAMED_IN_A_WARNING
        )
        summed.append(f"{first}: {warning}" + f". Likewise {names}" * bool(others))
    return summed


def _kind(warning: str, files: Sequence[str]) -> str:
    """Its first words, without names, figures and plurals."""
    for file in files:
        warning = warning.replace(file, "")
    words = re.findall(r"\b[a-z]+?(?=s?\b)", re.sub(r"'[^']*'|\([^)]*\)", "", warning))
    return " ".join(words[:4])
