"""A table as it stands in a user's files, which remembers where each row came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa

from orchestrator.data.arrays import Integers, Mask, as_text
from orchestrator.data.read.column_names import require_name, unique_names
from orchestrator.data.writer import unguarded
from orchestrator.errors import InputError, located
from orchestrator.text import counted, shown


class NoDataError(InputError):
    """A file or a period without rows, which a folder or a basket can do without."""


@dataclass(frozen=True, eq=False)
class SourceTable:
    """Text files give text columns; Parquet, Feather and data frames keep their types."""

    arrow: pa.Table  # its names are unique and never blank
    headers: tuple[str, ...]  # as written; all blank without a header
    files: tuple[str, ...]
    file_of_row: Integers
    row_in_file: Integers  # from 1, counting the titles and header of a text file
    separator: str = ""
    symbol: str | None = None  # the market, if the file names it outside its rows
    document: str = ""  # the workbook or statement, if this is one of its several tables
    metadata: dict[str, str] = field(default_factory=dict)  # of a Parquet or Feather file
    is_stored: bool = False  # a run's own copy of the bars that it ran on
    warnings: list[str] = field(default_factory=list)  # reading a column may add to them

    @classmethod
    def of(
        cls,
        columns: Sequence[pa.ChunkedArray],
        headers: Sequence[str],
        file: str,
        row_in_file: Integers | None = None,
    ) -> Self:
        if not columns or not len(columns[0]):
            raise NoDataError(f"{file} has no rows of data")
        headers = [unguarded(" ".join(header.split())) for header in headers]
        numbered = [header for header in headers if header]
        if numbered == [str(position) for position in range(len(numbered))]:
            headers = [""] * len(headers)  # what pandas calls columns without names
        arrow = pa.Table.from_arrays(list(columns), unique_names(headers))
        if row_in_file is None:
            row_in_file = np.arange(1, len(arrow) + 1)
        return cls(arrow, tuple(headers), (file,), np.zeros(len(arrow), np.int64), row_in_file)

    def __len__(self) -> int:
        return len(self.row_in_file)

    def __getitem__(self, name: str) -> pa.ChunkedArray:
        return self.arrow[name]

    @property
    def names(self) -> list[str]:
        return list(self.arrow.column_names)

    @property
    def has_header(self) -> bool:
        return any(self.headers)

    @property
    def label(self) -> str:
        """What to call the whole table in a message."""
        others = len(self.files) - 1
        return self.files[0] + (f" (and {others:,} more)" if others else "")

    def require(self, wanted: str) -> str:
        """The name of this column, however it is spelt."""
        with located(self.label):
            return require_name(wanted, self.names)

    def where(self, row: int) -> str:
        """Such as "prices.csv, row 12", for the table's row counted from 0."""
        return f"{self.files[self.file_of_row[row]]}, row {self.row_in_file[row]}"

    def warn(self, message: str) -> None:
        if (warning := f"{self.label}: {message}") not in self.warnings:
            self.warnings.append(warning)

    def cell_error(self, name: str, row: int, problem: str) -> InputError:
        cell = as_text(self[name].slice(row, 1))[0].as_py() or ""
        return InputError(f"{self.where(row)}: {shown(cell)} in column {shown(name)} {problem}")

    def refuse(self, name: str, wrong: Mask, problem: str) -> None:
        if wrong.any():
            raise self.cell_error(name, int(wrong.argmax()), problem)

    def warn_of_rows(self, which: Mask, text: str, noun: str = "row", cure: str = "") -> None:
        """`text` has `{}` for their count."""
        if count := int(which.sum()):
            first = f"(first at {self.where(int(which.argmax()))})"
            self.warnings.append(
                f"{text.format(counted(count, noun))} {first}" + (cure and f"; {cure}")
            )

    def type_error(self, name: str, wanted: str) -> InputError:
        kind = self[name].type
        return InputError(f"{self.label}: column {shown(name)} holds {kind}, not {wanted}")

    def take(self, rows: Integers) -> Self:
        return replace(
            self,
            arrow=self.arrow.take(rows),
            file_of_row=self.file_of_row[rows],
            row_in_file=self.row_in_file[rows],
        )


def stack(tables: Sequence[SourceTable]) -> SourceTable:
    """Tables of one layout, one below another."""
    if len(tables) == 1:
        return tables[0]
    starts = np.cumsum([0, *(len(table.files) for table in tables)])
    return replace(
        tables[0],
        arrow=pa.concat_tables([table.arrow for table in tables]),
        files=tuple(file for table in tables for file in table.files),
        file_of_row=np.concatenate(
            [table.file_of_row + start for table, start in zip(tables, starts, strict=False)]
        ),
        row_in_file=np.concatenate([table.row_in_file for table in tables]),
        warnings=[warning for table in tables for warning in table.warnings],
    )


def check_size(rows: int, limit: int, label: str) -> None:
    if rows > limit:
        raise InputError(f"{label} has more than {limit:,} rows, the limit; split it into parts")
