"""Which columns are the prices and the volume: by their names, or else by their values."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from orchestrator.data.arrays import Times
from orchestrator.data.bars import PRICE_COLUMNS, Floats
from orchestrator.data.read import column_order
from orchestrator.data.read.column_names import named_for, require_name, role_key
from orchestrator.data.read.market_files import several_symbols
from orchestrator.data.read.numbers import looks_numeric, read_numbers
from orchestrator.data.read.roles import EXAMPLE, Roles, free_columns
from orchestrator.data.read.source_table import SourceTable
from orchestrator.errors import InputError
from orchestrator.text import listed, name_key, shown

_ROLE_WORDS = {
    role: re.compile(rf"(?i){role}|(?<![a-z0-9]){role[0]}$") for role in (*PRICE_COLUMNS, "volume")
}
_VOLUME_IN_A_UNIT = re.compile(r"(?i:volume[ _.]?[a-z]{2,7}|[a-z]{2,7}[ _.]?volume)|Vol[ _.][A-Z]+")
_DERIVED_VOLUME = re.compile(
    "quote|taker|buy|sell|up|down|avg|average|mean|ma$|mavol|change|ratio|rel|std|osc|roc|score|log"
)
_NO_LABELS = {spell(role) for role in _ROLE_WORDS for spell in (str.lower, str.title)} | {
    "Adj Close"
}
_SAMPLE_ROWS = 5_000


def named_prices(table: SourceTable, roles: Roles, symbol: str | None) -> tuple[SourceTable, Roles]:
    """Add the prices that headers name. Of several markets side by side, one is kept."""
    markets = side_by_side(table, roles)
    if len(markets) == 1:
        return markets[0]
    labels = [str(own.symbol) for own, _ in markets]
    if symbol is None:
        raise several_symbols(f"{table.label} holds", labels)
    return markets[labels.index(require_name(symbol, labels, "symbol"))]


def side_by_side(table: SourceTable, roles: Roles) -> list[tuple[SourceTable, Roles]]:
    """For each market that has columns of its own, those and the shared ones, with their roles."""
    found = {}
    free = free_columns(table, roles)
    for role in PRICE_COLUMNS:
        # A lone close may stand for the other prices too.
        names = named_for(role, free) or named_for(role, table.names) * (role == "close")
        names = [name for name in names if name != roles["time"]]
        if role not in roles and names:
            _check_single(table, role, names)
            found[role] = names[0]
    column_sets = {} if set(PRICE_COLUMNS) <= {*found, *roles} else _column_sets(free)
    if not column_sets:
        if role_key(found.get("close", "")) == "adjclose":
            table.warn(f"took {shown(found['close'])} for the close")
        return [(table, {**roles, **found})]
    if len(column_sets) == 1:
        ((label, own),) = column_sets.items()
        return [(replace(table, symbol=label) if label.isupper() else table, {**own, **roles})]
    owners = {name: label for label, own in column_sets.items() for name in own.values()}
    places: dict[str | None, list[int]] = {}
    for place, name in enumerate(table.names):
        owner = None if name in roles.values() else owners.get(name) or _label_of(name, column_sets)
        places.setdefault(owner, []).append(place)
    markets = []
    for label, own in column_sets.items():
        kept = sorted(places.get(None, []) + places[label])
        headers = tuple(table.headers[place] for place in kept)
        arrow, warnings = table.arrow.select(kept), list(table.warnings)
        part = replace(table, arrow=arrow, headers=headers, symbol=label, warnings=warnings)
        markets.append((part, {**own, **roles}))
    return markets


def _check_single(table: SourceTable, role: str, names: list[str]) -> None:
    header = role_key(names[0])
    repeats = [
        name for name, it in zip(table.names, table.headers, strict=True) if role_key(it) == header
    ]
    if any(not table[repeat].equals(table[repeats[0]]) for repeat in repeats[1:]):
        raise InputError(
            f"{table.label} has several columns for the {role}, {listed(repeats)}; "
            f'choose one, as in --columns "{role}={repeats[0]}"'
        )


def _column_sets(names: list[str]) -> dict[str, dict[str, str]]:
    """Sets of names like AAPL.Open and AAPL.Close, or mid.o and mid.c, by what they share."""
    column_sets: dict[str, dict[str, str]] = {}
    for name in names:
        for role, word in _ROLE_WORDS.items():
            for match in word.finditer(name):
                rest = re.sub(r"^\d\w?\. ", "", name[: match.start()] + name[match.end() :])
                column_sets.setdefault(rest.strip(" _.,:-'()[]"), {}).setdefault(role, name)
    # Shares called O, H, L and C would make a market of their opens.
    return {
        label: roles
        for label, roles in column_sets.items()
        if set(PRICE_COLUMNS) <= set(roles) and label not in _NO_LABELS
    }


def _label_of(name: str, labels: Iterable[str]) -> str | None:
    """The label that a name holds as a word, or failing that at all."""
    held = [label for label in labels if label in name]
    words = [it for it in held if re.search(rf"(?<![^\W_]){re.escape(it)}(?![^\W_])", name)]
    return max(words or [label for label in held if len(label) > 2], key=len, default=None)


def complete_roles(table: SourceTable, roles: Roles, time: Times) -> Roles:
    """Add the volume, and the prices if no name gave them."""
    missing = [role for role in PRICE_COLUMNS if not roles.get(role)]
    # Where a header names most prices, the rest are absent, and another column would pose as one.
    if missing and (len(missing) < 3 or ("close" not in missing and table.has_header)):
        raise _lacks_prices(table, roles, missing)
    if missing:
        roles = _by_values(table, roles, time, missing)
    if "volume" not in roles:
        roles = {**roles, "volume": _named_volume(table, roles)}
    return roles


def _named_volume(table: SourceTable, roles: Roles) -> str | None:
    """The volume in units of the asset, where the table also has it in money or in ticks."""
    free = free_columns(table, roles)
    sure = named_for("volume", free)
    names = sure + [
        name
        for name in free
        if name not in sure and _VOLUME_IN_A_UNIT.fullmatch(name) and looks_numeric(table[name])
        if not _DERIVED_VOLUME.search(name_key(name))
    ]
    if len(names) < 2:
        return names[0] if names else None
    volumes = {name: read_numbers(table, name) for name in names}
    # MetaTrader leaves the real volume at 0 wherever it has only ticks.
    filled = {name: np.count_nonzero(volumes[name] > 0) for name in sure}
    first = next((name for name in sure if filled[name] >= 0.9 * max(filled.values())), names[0])
    close = read_numbers(table, str(roles["close"]))
    return next(
        (name for name in names if column_order.is_turnover(volumes[first], volumes[name], close)),
        first,
    )


def _by_values(table: SourceTable, roles: Roles, time: Times, missing: list[str]) -> Roles:
    others = {role: name for role, name in roles.items() if role not in PRICE_COLUMNS}
    rows = np.argsort(time[:_SAMPLE_ROWS], kind="stable")
    columns = {
        name: read_numbers(table, name)[rows]
        for name in free_columns(table, others)
        if looks_numeric(table[name])
    }
    found = column_order.find_prices(columns)
    agrees = found and all(roles.get(role, name) == name for role, name in found.names.items())
    if found is None or not agrees or (table.has_header and not found.sure):
        raise _lacks_prices(table, roles, missing)
    if table.has_header:
        guesses = ", ".join(f"{role}={found.names[role]}" for role in missing)
        table.warn(f"judged by the values that {guesses}; if not, give --columns")
    elif not found.sure:
        table.warn(
            "the values don't show which column is the open and which the close; "
            "took open, high, low, close; if not, give --columns"
        )
    roles = {**roles, **found.names}
    if "volume" not in roles and not table.has_header:
        roles["volume"] = _unnamed_volume(columns, found.names)
    return roles


def _unnamed_volume(columns: dict[str, Floats], prices: dict[str, str]) -> str | None:
    """The first column after the prices that is neither another price nor a sum of money."""
    names = list(columns)
    later = names[max(map(names.index, prices.values())) + 1 :]
    low, high, close = (columns[prices[role]] for role in ("low", "high", "close"))
    later = [name for name in later if not np.any(columns[name] < 0)]
    amounts = [
        name for name in later if not column_order.follows_price(columns[name], low, high, close)
    ]
    if not amounts:
        return None
    first = columns[amounts[0]]
    return next(
        (name for name in amounts[1:] if column_order.is_turnover(first, columns[name], close)),
        amounts[0],
    )


def _lacks_prices(table: SourceTable, roles: Roles, missing: list[str]) -> InputError:
    if not table.has_header:
        return InputError(
            f"{table.label} has no header, and its values don't show which column is which; "
            f"list them in turn, with _ for one to skip, as in {EXAMPLE}"
        )
    pairs = ",".join(
        f"{role}={roles.get('close') if len(missing) == 3 else 'NAME'}" for role in missing
    )
    return InputError(
        f"{table.label} has no {' or '.join(missing)} among {listed(table.names, 12)}; "
        f'name what to use, as in --columns "{pairs}"'
        + ", or give --encoding if those are garbled"
        * (not "".join(table.names).isascii())
    )
