"""Text files that hold a row of numbers for each box."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vantage.errors import InputError
from vantage.files import read_text
from vantage.limits import TEXT_BYTES


def read_rows(path: Path, columns: str, limit: int = TEXT_BYTES) -> NDArray[np.float64]:
    """Read the leading numbers of each row into an (N, len(columns)) array.

    Args:
        columns: their names, comma-separated, for the error message. Further fields are disregarded.
    """
    count = columns.count(",") + 1
    text = read_text(path, limit).replace('"', "")
    lines = (text.replace(",", ".") if ";" in text else text).splitlines()  # semicolons go with decimal commas
    filled = [line for line in lines if line.strip(",; \t")]
    if not filled:
        return np.empty((0, count))
    delimiter = next((mark for mark in ";," if mark in filled[0]), None)
    try:
        rows = np.loadtxt(filled, delimiter=delimiter, usecols=range(count), ndmin=2, comments=None)
        if np.isfinite(rows).all():
            return rows
    except ValueError:
        pass
    # NumPy counts rows, not the file's lines, so look for the culprit again.
    number, line = next(
        (number, line)
        for number, line in enumerate(lines, 1)
        if line.strip(",; \t") and not _holds_numbers(line.split(delimiter)[:count], count)
    )
    raise InputError(f"{path}, line {number}: expected the numbers {columns}, but found '{line[:80]}'.")


def _holds_numbers(fields: list[str], count: int) -> bool:
    try:
        return len(fields) == count and all(f.isascii() and "_" not in f and math.isfinite(float(f)) for f in fields)
    except ValueError:
        return False
