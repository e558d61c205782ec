"""What one cell of text looks like, before its column is understood."""

import re
from functools import lru_cache

# Both Python and Arrow read this pattern.
MISSING = (
    r"(?i)^\s*(?:|null|none|nil|[+-]?nan|nat|n[/.]?a\.?|<na>|\\n|undefined|[+-]?inf(?:inity)?"
    "|#[a-z/0]+[!?]?|[-\N{EN DASH}\N{EM DASH}.?]+)\\s*$"
)
CURRENCY_CODES = "USDT|USD|EUR|GBP|JPY|CHF|CAD|AUD|INR|CNY|PLN|BRL|SEK|Rs\\.?|zł|kr"

_MONTH_NAMES = (
    "january januar janvier janv enero ene janeiro gennaio gen januari",
    "february februar fevrier fevr fev febrero fevereiro febbraio februari",
    "march marz mrz mars marzo marco maart mrt",
    "april avril avr abril abr aprile",
    "may mai mayo maio maggio mag mei",
    "june juni juin junio junho giugno giu",
    "july juli juillet juil julio julho luglio lug",
    "august aout agosto ago augustus",
    "september sept septembre septiembre setembro settembre set",
    "october oktober okt octobre octubre outubro out ottobre ott",
    "november novembre noviembre novembro",
    "december dezember dez decembre diciembre dic dezembro dicembre",
)
MONTHS = {
    name: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in (*names.split(), names[:3])
}

_DECORATION = re.compile(
    rf"{CURRENCY_CODES}|[A-Z]{{1,2}}\$|(?<=\d)[eE](?=[+-]?\d)|(?<=\d) ?[kKMB]$"
)
_NUMBER = re.compile(r"[^\w;|\t]*\d(?:\d|[^\w;|\t])*")
_DATE = re.compile(
    r"(?:[^\W\d]{3,9}[.,]? +)?"
    r"(?:\d{1,4}[-/.年] ?\d{1,2}[-/.月] ?\d{1,4}日?"
    r"|(?:19|20)\d\d[-/]\d\d"
    r"|\d{8}(?=[ T_-]+\d)"
    r"|(?:\d{1,4}\w{0,2}[-/. ]+|\d\d)?[^\W\d]{3,9}[-/., ]+(?:\d{1,2}\w{0,2}[-/., ]+)?\d{2,4}"
    r"|\d\d[^\W\d]{3}\d{2,4})"
    r"(?:[ T_,-]+(?:\d\d?[:\d-]|\d ?[AaPp])[^;|\t]*)?"
)
_MISSING = re.compile(MISSING)
_CLOCK = re.compile(r"\d{1,2}:\d\d(?::\d\d(?:[.,:]\d+)?)?[ \w.+:-]{0,10}")


def is_missing(cell: str) -> bool:
    return _MISSING.match(cell) is not None


@lru_cache(4096)  # A basket's files repeat their times.
def is_date(cell: str) -> bool:
    """A date, perhaps with a time of day. Bare numbers don't count."""
    if len(cell) > 80 or _DATE.fullmatch(cell) is None:
        return False
    if re.fullmatch(r"\d{1,3}(?:\.\d{3})+", cell):
        return False
    return bool(re.search(r"\d\D+\d", cell)) or any(word in cell.lower() for word in MONTHS)


def is_clock(cell: str) -> bool:
    return _CLOCK.fullmatch(cell) is not None


def is_value(cell: str) -> bool:
    """A number or a time, as opposed to a name, a remark or nothing."""
    if len(cell) > 400:
        return False
    if cell.replace(".", "", 1).isdecimal():
        return True
    return is_date(cell) or is_clock(cell) or bool(_NUMBER.fullmatch(_DECORATION.sub("", cell)))
