"""The roles that columns play, and what `--columns` says about them."""

from dataclasses import replace

from orchestrator.data.bars import PRICE_COLUMNS
from orchestrator.data.read.column_names import find_name
from orchestrator.data.read.source_table import SourceTable
from orchestrator.errors import InputError, unknown_name
from orchestrator.text import listed, name_key, shown

# A column's name by role. None says that the table has no such column, whatever it may seem.
Roles = dict[str, str | None]

ROLES = ("time", "date", *PRICE_COLUMNS, "volume", "symbol", "funding_rate", "spread")
EXAMPLE = "--columns time,open,high,low,close,volume"
_SKIP = ("", "_", "-", "skip")
_SHORT = {"timestamp": "time", "datetime": "time", "t": "time", "vol": "volume"}
_SHORT |= {role[0]: role for role in (*PRICE_COLUMNS, "volume")}


def free_columns(table: SourceTable, roles: Roles) -> list[str]:
    return [name for name in table.names if name not in roles.values()]


def given_roles(table: SourceTable, columns: str | None) -> tuple[SourceTable, Roles]:
    """Apply `--columns`: pairs of role=Header, or a name for each column in turn."""
    if columns is None:
        return table, {}
    entries = [entry.strip() for entry in columns.split(",")]
    table, roles = _pairs(table, entries) if "=" in columns else _in_turn(table, entries)
    if "date" in roles:
        if "time" in roles:
            roles["clock"] = roles["time"]
        roles["time"] = roles.pop("date")
    return table, roles


def _role(written: str) -> str | None:
    return _SHORT.get(name_key(written)) or find_name(written, ROLES)


def _pairs(table: SourceTable, entries: list[str]) -> tuple[SourceTable, Roles]:
    roles: Roles = {}
    for entry in entries:
        written, equals, header = (part.strip() for part in entry.partition("="))
        if not equals:
            raise InputError(f"--columns mixes pairs and {shown(entry)}; write each as role=Header")
        role = _role(written)
        if role is None:
            raise InputError(f"--columns: {unknown_name('role', written, ROLES)}")
        if role in roles:
            raise InputError(f"--columns names {role} twice")
        if header in _SKIP:
            roles[role] = None
        elif header.isdecimal() and header not in table.names:
            roles[role] = _by_number(table, int(header))
        else:
            roles[role] = table.require(header)
    return table, roles


def _by_number(table: SourceTable, number: int) -> str:
    if not 1 <= number <= len(table.names):
        raise InputError(f"--columns: {table.label} has columns 1 to {len(table.names)}")
    return table.names[number - 1]


def _in_turn(table: SourceTable, entries: list[str]) -> tuple[SourceTable, Roles]:
    """Skipped columns go. Those past the end of the list keep their headers, as extras."""
    if len(entries) > len(table.names):
        raise InputError(
            f"--columns lists {len(entries)} columns but {table.label} has {len(table.names)}"
        )
    kept = {at: _role(entry) or entry for at, entry in enumerate(entries) if entry not in _SKIP}
    names = list(kept.values())
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"--columns names {repeated[0]} twice")
    roles: Roles = {name: name for name in names if name in ROLES}
    are_ticks = {"price", "close", "bid"} & set(names) and not {"open", "high", "low"} & set(names)
    for role in () if are_ticks else PRICE_COLUMNS:
        if role not in names:
            others = [name for name in names if name not in ROLES]
            typo = f" (is {listed(others)} misspelt?)" if others else ""
            raise InputError(f"--columns has no {role}{typo}; write it like {EXAMPLE}")
    rest = range(len(entries), len(table.names))
    kept |= {
        at: table.names[at] for at in rest if table.headers[at] and table.names[at] not in names
    }
    arrow = table.arrow.select(list(kept)).rename_columns(list(kept.values()))
    return replace(table, arrow=arrow, headers=tuple(kept.values())), roles
