"""Bytes in any of the usual encodings as UTF-8 with line feeds."""

import codecs
import re

from orchestrator.data.read.source_table import NoDataError
from orchestrator.errors import InputError

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def normalise_text(content: bytes, file: str) -> bytes:
    if encoding := _wide_encoding(content):
        try:
            content = content.decode(encoding).encode()
        except UnicodeError:
            raise InputError(
                f"{file} is damaged {encoding.upper()} text; export it again"
            ) from None
    content = content.replace(codecs.BOM_UTF8, b"")
    if b"\0" in content:
        raise InputError(f"{file} is damaged, or is not CSV, JSON, Parquet or Feather")
    if not content.isascii():
        try:
            content.decode()
        except UnicodeDecodeError:
            # What Windows saves. Digits are the same in its other code pages.
            content = content.decode("cp1252", errors="replace").encode()
    if b"\r" in content:
        content = content.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if not content or content.isspace():
        raise NoDataError(f"{file} is empty")
    return _without_fence(content)


def _wide_encoding(content: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if content.startswith(mark):
            return encoding
    even, odd = content[0:400:2], content[1:400:2]
    if odd.count(0) > len(odd) / 2 and not even.count(0):
        return "utf-16-le"
    if even.count(0) > len(even) / 2 and not odd.count(0):
        return "utf-16-be"
    return None


def _without_fence(content: bytes) -> bytes:
    """A table copied from Markdown. The fence's line stays, so that rows keep their numbers."""
    if fence := re.match(rb"\s*```\w*", content):
        return content[fence.end() :].rstrip().removesuffix(b"```")
    return content
