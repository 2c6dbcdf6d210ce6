"""Failures that a user can fix. Commands print their message without a traceback."""

import difflib
from collections.abc import Iterable, Mapping


class InputError(Exception):
    """A file, option or config value is wrong. Commands exit with status 2."""


class DivergedError(Exception):
    """Training met a non-finite value. Commands exit with status 1."""


class MismatchError(Exception):
    """An export does not give the results of its model. Commands exit with status 1."""


class OutOfMemoryError(Exception):
    """The GPU is full. Commands exit with status 1."""


def abridge(items: Iterable[object], limit: int = 5) -> str:
    """List the first few items and count the rest."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or nothing."""
    folded = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(word.casefold(), folded, n=1)
    return f" Did you mean {folded[close[0]]}?" if close else ""


def choose[T](key: str, value: str, choices: Mapping[str, T]) -> T:
    """Look up the value of a config key or an option that has a fixed set of them."""
    if value not in choices:
        raise InputError(f"{key} is '{value}', but must be one of: {', '.join(choices)}.")
    return choices[value]
