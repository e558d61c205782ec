"""Printing. Users' text stays text: no markup is read, and control characters are spelt out."""

import io
import json
import math
import re
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rich.console import Console

WIDTH = 100
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: object) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))


def printable(text: object) -> str:
    """One line of standard output. What its encoding lacks is spelt out too."""
    line, encoding = re.sub("[\n\t]", " ", plain(text)), sys.stdout.encoding or "utf-8"
    return line.encode(encoding, "backslashreplace").decode(encoding)


def print_line(text: object) -> None:
    print(printable(text), flush=True)


def print_code(text: str) -> None:
    """A file's content, which is read as UTF-8 whatever the system's encoding is."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    print(text, end="", flush=True)


def console(stderr: bool = False) -> "Console":
    """Results go to standard output; progress, warnings and errors to standard error."""
    from rich.console import Console

    width = None if (sys.stderr if stderr else sys.stdout).isatty() else WIDTH
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def print_note(message: str) -> None:
    print(plain(message), file=sys.stderr, flush=True)


def print_warning(message: str) -> None:
    print_note(f"Warning: {message}")


def print_error(message: str) -> None:
    print_note(f"Error: {message}")


def print_json(document: Any) -> None:
    print(json.dumps(_strict(document), indent=2, allow_nan=False))


def _strict(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
