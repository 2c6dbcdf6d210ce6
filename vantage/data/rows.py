"""Text files that hold a row of numbers for each box."""

import itertools
import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vantage.errors import InputError
from vantage.files import read_text
from vantage.limits import TEXT_BYTES

_FILLER = ",; \t"


def read_rows(path: Path, columns: str, limit: int = TEXT_BYTES) -> NDArray[np.float64]:
    """Read the leading numbers of each row into an (N, len(columns)) array.

    Args:
        columns: their names, comma-separated, for the error message. Further fields are disregarded.
    """
    count = columns.count(",") + 1
    lines, delimiter = _filled_lines(path, limit)
    if not lines:
        return np.empty((0, count))
    try:
        rows = np.loadtxt(list(lines.values()), delimiter=delimiter, usecols=range(count), ndmin=2, comments=None)
        if np.isfinite(rows).all():
            return rows
    except ValueError:
        pass
    # NumPy counts rows, not the file's lines, so look for the culprit again.
    number = next(at for at, line in lines.items() if not _holds_numbers(line.split(delimiter)[:count], count))
    raise InputError(f"{path}, line {number}: expected the numbers {columns}, but found '{lines[number][:80]}'.")


def count_columns(path: Path) -> int:
    """Those of the first row."""
    lines, delimiter = _filled_lines(path)
    return len(next(iter(lines.values()), "").strip(_FILLER).split(delimiter))


def row_places(path: Path, is_chosen: NDArray[np.bool_]) -> list[str]:
    """The file and the line of each chosen row of `read_rows`."""
    lines = itertools.compress(_filled_lines(path)[0], is_chosen) if is_chosen.any() else ()
    return [f"{path}, line {number}" for number in lines]


def refuse_rows(path: Path, is_wrong: NDArray[np.bool_], cause: str) -> None:
    """Stop at the first wrong row of `read_rows`, if there is one."""
    for place in row_places(path, is_wrong):
        raise InputError(f"{place}: {cause}.")


def _filled_lines(path: Path, limit: int = TEXT_BYTES) -> tuple[dict[int, str], str | None]:
    """By their numbers; and their delimiter, which is None for white space."""
    text = read_text(path, limit).replace('"', "")
    lines = (text.replace(",", ".") if ";" in text else text).splitlines()  # semicolons go with decimal commas
    filled = {number: line for number, line in enumerate(lines, 1) if line.strip(_FILLER)}
    return filled, next((mark for mark in ";," if mark in next(iter(filled.values()), "")), None)


def _holds_numbers(fields: list[str], count: int) -> bool:
    try:
        return len(fields) == count and all(f.isascii() and "_" not in f and math.isfinite(float(f)) for f in fields)
    except ValueError:
        return False
