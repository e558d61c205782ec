"""Any file, archive, folder, glob or data frame as tables. Knows nothing of prices."""

import glob
import io
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePath
from typing import IO, Any, NamedTuple

import pyarrow as pa
from xopen import xopen

from orchestrator.data.bars import MAX_BARS
from orchestrator.data.read import frames, statements, symbol_rows
from orchestrator.data.read.source_table import NoDataError, SourceTable, check_size, stack
from orchestrator.errors import InputError, unknown_name
from orchestrator.files import user_path
from orchestrator.text import counted, listed

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TABLE_SUFFIXES = (
    *_TEXT_SUFFIXES,
    *WORKBOOK_SUFFIXES,
    ".parquet",
    ".pq",
    ".feather",
    ".arrow",
    ".ipc",
)
PACKED_SUFFIXES = (".zip", ".gz", ".bz2", ".xz", ".zst")

_TYPED = {b"PAR1": frames.read_parquet, b"ARROW1": frames.read_feather}
_DAMAGE = (OSError, EOFError, zlib.error, zipfile.BadZipFile, pa.ArrowException)
_BLOCK_BYTES = 1 << 24
_DEEPEST_ARCHIVE = 3
_TITLE_ROWS = 200
# In the archive of a freqtrade backtest, where the result has the shortest name.
_BESIDE_A_RESULT = ("_market_change.feather", "_config.json")
# The first that fits, for text without a byte-order mark. Statistical detectors have only a header
# to go by among the digits, and misread a quarter of them.
_ENCODINGS = ["utf-8", "gb2312", "windows-1252", "cp932", "latin-1"]


class _Request(NamedTuple):
    max_rows: int
    encoding: str | None
    is_by_symbol: bool = False


def read_table(source: Any, max_rows: int = MAX_BARS) -> SourceTable:
    """One table. The files of a folder, glob or archive must share a layout."""
    tables = stack_alike(read_tables(source, max_rows))
    if len(tables) > 1:
        files = listed([table.files[0] for table in tables])
        raise InputError(f"these files have different columns: {files}; give one kind at a time")
    return tables[0]


def read_symbol_table(source: Any) -> SourceTable:
    """A file or data frame with a row for each symbol, and no times."""
    if not isinstance(source, str | os.PathLike):
        return frames.read_frame(source, MAX_BARS)
    table, *others = _read_paths(find_files(source), _Request(MAX_BARS, None, is_by_symbol=True))
    if others:
        raise InputError(f"{source} holds {1 + len(others):,} tables; give one")
    return table


def read_tables(
    source: Any, max_rows: int = MAX_BARS, encoding: str | None = None
) -> list[SourceTable]:
    """One table for each file."""
    if not isinstance(source, str | os.PathLike):
        return [frames.read_frame(source, max_rows)]
    return read_files(find_files(source), max_rows, encoding)


def read_files(
    paths: list[Path], max_rows: int = MAX_BARS, encoding: str | None = None
) -> list[SourceTable]:
    return _read_paths(paths, _Request(max_rows, encoding))


def _read_paths(paths: list[Path], request: _Request) -> list[SourceTable]:
    """An empty file among others is left out, with a warning."""
    tables, rows, empty = [], 0, []
    for path in paths:
        try:
            with path.open("rb") as stream:
                # Else xopen goes by the name, and fails on a .gz that a browser has unpacked.
                stream.raw.name = ""  # type: ignore[attr-defined]
                for table in _read_stream(stream, str(path), request, 0):
                    tables.append(replace(table, is_stored=_is_stored(path)))
                    rows += len(table)
                    check_size(rows, request.max_rows, f"the data up to {path}")
        except NoDataError as error:
            empty.append(error)
        except PermissionError:
            raise InputError(f"no permission to read {path}") from None
        except (*_DAMAGE, UnicodeError, NotImplementedError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"{path} is damaged or cut short; get it again ({cause})") from None
    return _without_empty(tables, empty)


def _is_stored(path: Path) -> bool:
    """Whether this is a run's own copy of its bars, by the layout that every format shares."""
    if path.suffix != ".parquet":
        return False
    path = path.resolve()
    if path.parent.name == "markets" and path.stem.isdecimal():
        return path.parent.with_name("run.json").is_file()
    return path.stem in ("bars", "benchmark", "prices") and path.with_name("run.json").is_file()


def _without_empty(tables: list[SourceTable], empty: list[NoDataError]) -> list[SourceTable]:
    if empty and not tables:
        raise empty[0]
    if empty:
        tables[0].warnings.append(f"left out {counted(len(empty), 'empty file')} ({empty[0]})")
    return tables


def stack_alike(tables: list[SourceTable]) -> list[SourceTable]:
    """Join files of one layout, so that spellings are judged over all their rows."""
    groups: dict[object, list[SourceTable]] = {}
    for table in tables:
        layout = (table.headers, tuple(table.arrow.schema.types), table.separator, table.symbol)
        groups.setdefault(layout, []).append(table)
    return [stack(group) for group in groups.values()]


def find_files(source: str | os.PathLike[str]) -> list[Path]:
    written = os.fspath(source)
    if not written or "\0" in written or "://" in written:
        raise InputError(f"{written!r} is not a path; give a file, folder or glob on this machine")
    path = user_path(written)
    if os.path.isdir(path):  # noqa: PTH112 (Path's raises for a name that is too long)
        found = [file for file in path.rglob("*") if _is_table(file.relative_to(path))]
    elif os.path.exists(path):  # noqa: PTH110
        return [path]
    elif re.search(r"[*?[]", written):
        found = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207
        found = [file for file in found if _is_table(PurePath(file.name))] or found
    else:
        raise _no_such_file(path)
    if files := sorted(file for file in found if file.is_file()):
        return files
    raise InputError(f"no CSV, JSON, Parquet, Feather or Excel files in {written}")


def _no_such_file(path: Path) -> InputError:
    try:
        neighbours = [file.name for file in path.parent.iterdir() if _is_table(PurePath(file.name))]
    except OSError:
        neighbours = []
    _, _, advice = str(unknown_name("file", path.name, neighbours)).rpartition("; did you mean")
    nearest = f"; did you mean{advice}" if advice.endswith("?") else ""
    return InputError(f"no such file: {path}{nearest}")


def _is_table(path: PurePath) -> bool:
    hidden = any(part.startswith((".", "_", "~$")) for part in path.parts)
    notes = path.stem.lower() in ("readme", "license", "licence")
    return path.suffix.lower() in TABLE_SUFFIXES + PACKED_SUFFIXES and not hidden and not notes


def _read_stream(
    stream: IO[bytes], file: str, request: _Request, depth: int
) -> Iterator[SourceTable]:
    """A file's first bytes tell its kind more surely than its name."""
    if depth > _DEEPEST_ARCHIVE:
        raise InputError(f"{file} is an archive within archives; unpack it first")
    max_rows, unpacked = request.max_rows, xopen(stream, "rb", threads=0)
    if unpacked is not stream or not stream.seekable():
        content = io.BytesIO(_read_all(unpacked, file, max_rows))
        yield from _read_stream(content, file, request, depth + 1)
        return
    start = stream.read(8)
    stream.seek(0)
    if _is_workbook(start, stream):
        from orchestrator.data.read.workbooks import read_workbook

        yield from read_workbook(stream.read(), file, max_rows, request.is_by_symbol)
    elif read := next((read for mark, read in _TYPED.items() if start.startswith(mark)), None):
        yield read(pa.BufferReader(stream.read()) if depth else pa.OSFile(file), file, max_rows)
    elif start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        yield from _read_zip(stream, file, request, depth)
    else:
        text = _as_utf8(_read_all(stream, file, max_rows), file, request.encoding)
        yield from _read_text(text, file, request.is_by_symbol)


def _read_zip(stream: IO[bytes], file: str, request: _Request, depth: int) -> list[SourceTable]:
    with zipfile.ZipFile(stream) as archive:
        names = sorted(name for name in archive.namelist() if not name.endswith("/"))
        members = [name for name in names if _is_table(PurePath(name))]
        # HistData, for one, packs a report in a .txt beside the data.
        members = [name for name in members if not name.lower().endswith(".txt")] or members
        if not members and len(names) != 1:
            raise InputError(f"no CSV, JSON, Parquet, Feather or Excel files in {file}")
        if any(name.endswith(_BESIDE_A_RESULT) for name in members):
            members = sorted((name for name in members if name.endswith(".json")), key=len)[:1]
        tables, empty = list[SourceTable](), list[NoDataError]()
        for name in members or names:
            if archive.getinfo(name).flag_bits & 1:
                raise InputError(f"{file} needs a password; unpack it first")
            with archive.open(name) as member:
                content = _read_all(member, file, request.max_rows)
            try:
                tables += _read_stream(io.BytesIO(content), f"{file}/{name}", request, depth + 1)
            except NoDataError as error:
                empty.append(error)
            check_size(sum(map(len, tables)), request.max_rows, file)
    return _without_empty(tables, empty)


def _is_workbook(start: bytes, stream: IO[bytes]) -> bool:
    if not start.startswith(b"PK\x03\x04"):
        return start.startswith(b"\xd0\xcf\x11\xe0")
    names = zipfile.ZipFile(stream).namelist()
    stream.seek(0)
    return not {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}.isdisjoint(names)


def _read_all(stream: IO[bytes], file: str, max_rows: int) -> bytes:
    """Stops as soon as there are too many rows, or more bytes than could be worked on."""
    blocks: list[bytes] = []
    lines = 0
    while block := _read_block(stream):
        blocks.append(block)
        # JSON may spend many lines on a row, and in typed files a line feed is just a byte.
        if not _is_json(blocks[0]) and not blocks[0].startswith((*_TYPED, b"PK")):
            lines += block.count(b"\n")
            check_size(lines - _TITLE_ROWS, max_rows, file)
        if len(blocks) % 16 == 0:
            import psutil

            if 4 * len(blocks) * _BLOCK_BYTES > psutil.virtual_memory().available:
                raise InputError(f"{file} is too large for this machine's free memory; split it")
    return b"".join(blocks)


def _read_block(stream: IO[bytes]) -> bytes:
    try:
        return stream.read(_BLOCK_BYTES)
    except MemoryError:
        raise
    except Exception as error:  # Each of xopen's decompressors has errors of its own.
        raise OSError(str(error)) from error


def _is_json(content: bytes) -> bool:
    return re.match(rb'\s*(?:\{|\[\s*[\[\]{"\d])', content) is not None


def _as_utf8(content: bytes, file: str, encoding: str | None) -> bytes:
    if encoding is not None:
        try:
            content = content.decode(encoding).removeprefix("\ufeff").encode()
        except LookupError:
            raise InputError(f"--encoding {encoding!r} is unknown; write it like cp1251") from None
        except UnicodeError as error:
            raise InputError(f"{file} does not fit --encoding {encoding} ({error})") from None
    elif not content.isascii():
        from bs4.dammit import UnicodeDammit

        content = (UnicodeDammit(content, user_encodings=_ENCODINGS).unicode_markup or "").encode()
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content


def _read_text(content: bytes, file: str, is_by_symbol: bool) -> list[SourceTable]:
    if not content or content.isspace():
        raise NoDataError(f"{file} is empty")
    if b"\0" in content:
        raise InputError(
            f"{file} has zero bytes, so it is damaged, no table, or UTF-16 without a byte-order "
            "mark; save it as CSV in UTF-8, or give --encoding utf-16-le"
        )
    # Imported here, as Parquet and Feather need neither.
    if _is_json(content) or (
        file.lower().endswith(".json") and re.search(rb"[{[]", content[:1000])
    ):
        from orchestrator.data.read.documents import read_json

        return [read_json(content, file)]
    if re.match(rb"(?i)\s*<(?:!doctype|html|table)", content):
        from orchestrator.data.read.workbooks import read_statement

        return read_statement(content.decode(), file)
    if content.startswith(b"<?xml"):
        raise InputError(f"{file} is XML, not a table; save it as CSV or as an .xlsx workbook")
    if is_by_symbol:
        return [symbol_rows.from_text(content.decode(), file)]
    if statements.is_statement(content):
        return statements.read_csv_statement(content, file)
    from orchestrator.data.read.delimited import read_delimited

    return [read_delimited(content, file)]
