"""Users' text inside the commands that we print for them to paste."""

import re
import shlex
import sys
from pathlib import Path

_BARE = re.compile(r"[\w./:-]+")
# Between double quotes, PowerShell still reads the first few, and cmd.exe the last.
_SHELLS_DIFFER = re.compile(r"[$`\u201c-\u201e]|%.+%")
_SINGLE_QUOTE = re.compile(r"['\u2018-\u201b]")  # PowerShell takes the curly ones too.
_WINDOWS_SHELLS = ("cmd", "powershell", "pwsh")


def quote_argument(text: str) -> str:
    """As this system's shells read it."""
    if sys.platform != "win32":
        return shlex.quote(text)
    if _BARE.fullmatch(text):
        return text
    if _SHELLS_DIFFER.search(text) and _nearest_shell() != "cmd":
        return "'" + _SINGLE_QUOTE.sub(r"\g<0>\g<0>", text) + "'"
    # With quotes inside its percent signs, a name is no variable of cmd.exe's.
    parts = text.split("%") if _SHELLS_DIFFER.search(text) else [text]
    return "%".join(map(_double_quoted, parts))


def _double_quoted(text: str) -> str:
    """A program's start-up code takes backslashes for escapes only before a quote."""
    return '"' + re.sub(r'(\\+)(?="|\Z)', r"\1\1", text).replace('"', '""') + '"'


def _nearest_shell() -> str | None:
    import psutil

    try:
        names = (Path(it.cmdline()[0]).stem.lower() for it in psutil.Process().parents())
        return next((name for name in names if name in _WINDOWS_SHELLS), None)
    except (psutil.Error, IndexError):  # One has just ended, or is the system's own.
        return None
