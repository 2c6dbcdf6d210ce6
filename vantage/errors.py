"""Failures that a user can fix. Commands print their message without a traceback."""

import difflib
from collections.abc import Iterable


class InputError(Exception):
    """A file, option or config value is wrong. Commands exit with status 2."""


class DivergedError(Exception):
    """Training met a non-finite value. Commands exit with status 1."""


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
