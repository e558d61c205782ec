"""The errors that users are meant to read."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input or usage. The message names the cause and the way out."""


class NoRulesError(InputError):
    """These bars give a search nothing to draw from, as where an indicator has no values yet."""


class RunError(RuntimeError):
    """Good input that could not be carried through, for a reason the message names."""


class NoFitWorkersError(RunError):
    """No worker could start, build its buffers or pass its check."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """An error for a misspelt name, with the nearest valid spelling."""
    names = {candidate.lower(): candidate for candidate in known}
    if nearest := get_close_matches(name.lower(), names, n=1, cutoff=0.5):
        return InputError(f"unknown {kind} {name!r}; did you mean {names[nearest[0]]!r}?")
    if 0 < len(names) <= 16:
        return InputError(f"unknown {kind} {name!r}; choose from {', '.join(names.values())}")
    return InputError(f"unknown {kind} {name!r}")


@contextmanager
def located(place: object) -> Iterator[None]:
    """Say where the bad input was written."""
    try:
        yield
    except InputError as error:
        kind = NoRulesError if isinstance(error, NoRulesError) else InputError
        raise (kind(f"{place}: {error}") if place else error) from None


def describe_os_error(error: OSError) -> str:
    """With the file that it names, since the error doesn't say whether that was read or written."""
    return f"{error.filename}: " * bool(error.filename) + str(error.strerror or error)
