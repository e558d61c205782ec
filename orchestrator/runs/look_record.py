"""The record of looks: one SQLite file for each user, shared by all their runs."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, Self, TypedDict

from platformdirs import user_data_path
from pydantic import ValidationError

from orchestrator.errors import InputError
from orchestrator.files import move, user_path
from orchestrator.shell import quote_argument
from orchestrator.statistics.looks import EarlierLook, Look, StoredModel, digest
from orchestrator.statistics.price_fingerprints import PriceFingerprint, compared

OFF = "off"
_APPLICATION_ID = 0x4C4F4F4B  # "LOOK"
_PATIENCE = 30.0  # seconds, for another run's turn
_TABLES = (
    "CREATE TABLE prices (digest TEXT PRIMARY KEY, print TEXT NOT NULL)",
    "CREATE TABLE looks (identity TEXT UNIQUE, shown INTEGER, prices TEXT, look TEXT NOT NULL)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
)


class HoldoutAccess(StoredModel):
    """A look, with the prices that it was at."""

    look: Look
    prices: list[PriceFingerprint]


class Span(TypedDict):
    start: str
    end: str
    period: str


class ListedLook(TypedDict):
    name: str
    created: str
    markets: str
    trials: int
    searched: Span | None
    holdout: Span | None
    bots_shown: int


class ListedLooks(TypedDict):
    """What `looks --json` prints."""

    record: str
    looks: list[ListedLook]


class RecordError(InputError):
    pass


class LookRecord:
    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def chosen(cls, setting: str | None) -> Self | None:
        """By `--looks`, or else by the environment. None if it is off."""
        written = setting or os.environ.get("ORCHESTRATOR_LOOKS")
        if written == OFF:
            return None
        usual = user_data_path("backtest-orchestrator") / "looks.sqlite"
        return cls(user_path(written) if written else usual)

    def add(self, access: HoldoutAccess) -> None:
        """The same look again keeps its place, and its figures unless it shows more bots."""
        look, digests = access.look, " ".join(each.digest for each in access.prices)
        fingerprints = [(each.digest, each.model_dump_json()) for each in access.prices]
        shown = look.shown.bots if look.shown else 0
        with self._writing() as database:
            database.executemany("INSERT OR IGNORE INTO prices VALUES (?, ?)", fingerprints)
            database.execute(
                "INSERT INTO looks VALUES (?, ?, ?, ?) ON CONFLICT (identity) DO UPDATE "
                "SET shown = excluded.shown, look = excluded.look WHERE excluded.shown > shown",
                (digest([look.key, digests]), shown, digests, look.model_dump_json()),
            )

    def looks_at(self, prices: Sequence[PriceFingerprint]) -> list[EarlierLook]:
        """Those at any of these prices, oldest first."""
        sample, found = compared(prices), []
        with self._open() as database:

            @cache
            def stored(name: str) -> PriceFingerprint:
                (text,) = _one(database, "SELECT print FROM prices WHERE digest = ?", name)
                return PriceFingerprint.model_validate_json(text)

            @cache
            def matches(place: int, name: str) -> bool:
                return sample[place].matches(stored(name))

            for row, digests in self._rows(database, "rowid, prices"):
                names = digests.split()
                seen = sum(
                    own.digest in names or any(matches(place, name) for name in names)
                    for place, own in enumerate(sample)
                )
                if seen:
                    (text,) = _one(database, "SELECT look FROM looks WHERE rowid = ?", row)
                    look = Look.model_validate_json(text)
                    found.append(EarlierLook(look=look, share=seen / len(sample)))
        return found

    def looks(self) -> list[Look]:
        with self._open() as database:
            return [Look.model_validate_json(text) for (text,) in self._rows(database, "look")]

    def clear(self) -> Path | None:
        """A file that cannot be read as a record may be something else, so it is only moved."""
        try:
            with self._writing() as database:
                database.execute("DELETE FROM looks")
                database.execute("DELETE FROM prices")
            with self._open() as database:
                database.execute("VACUUM")
        except RecordError as refusal:
            aside = self.path.with_name(f"{self.path.name}.damaged")
            is_busy = isinstance(refusal.__cause__, sqlite3.OperationalError | OSError)
            if is_busy or aside.exists():
                raise
            return move(self.path, aside)
        return None

    def _rows(self, database: sqlite3.Connection, columns: str) -> list[tuple[str, ...]]:
        if self._is_new(database):
            return []
        return database.execute(f"SELECT {columns} FROM looks ORDER BY rowid").fetchall()

    def _is_new(self, database: sqlite3.Connection) -> bool:
        query = (
            "SELECT application_id, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id"
        )
        application, tables = _one(database, query)
        if tables and application != _APPLICATION_ID:
            raise sqlite3.DatabaseError("it is another program's database")
        return not tables

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._open(create=True) as database:
            database.execute("BEGIN IMMEDIATE")
            for statement in _TABLES if self._is_new(database) else ():
                database.execute(statement)
            yield database
            database.execute("COMMIT")

    @contextmanager
    def _open(self, create: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            if create:
                self.path.parent.mkdir(parents=True, exist_ok=True)
            file = self.path.absolute() if create or self.path.exists() else ":memory:"
            with closing(
                sqlite3.connect(file, timeout=_PATIENCE, isolation_level=None)
            ) as database:
                yield database
        except (sqlite3.Error, OSError, ValidationError) as error:
            cause = "an entry is damaged" if isinstance(error, ValidationError) else error
            # Without its name, the command might clear the user's usual record.
            clear = f"orchestrator looks --clear --looks {quote_argument(str(self.path))}"
            raise RecordError(
                f"the record of looks, {self.path}, cannot be used "
                f"({getattr(cause, 'strerror', None) or cause}); "
                f"`{clear}` starts a new one, and --looks FILE names another"
            ) from error


def _one(database: sqlite3.Connection, query: str, *values: object) -> tuple[Any, ...]:
    row: tuple[Any, ...] | None = database.execute(query, values).fetchone()
    if row is None:
        raise sqlite3.DatabaseError("an entry is missing")
    return row
