"""CSV files as people and spreadsheets save them."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NoReturn

from vantage.errors import InputError
from vantage.files import read_text

_BLANKS = frozenset({"", "-", "?", "n/a", "#n/a", "na", "nan", "null", "unknown"})
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_MAX_TITLE_LINES = 50
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.ASCII | re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([., '\u00a0\u202f])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?", re.ASCII)
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Table:
    """Text cells under lower-case column names.

    Attributes:
        lines: each row's line in the file.
        above: the file's text down to the end of the header, without the line break.
        has_positions: any digits in it could be a position's, so no message quotes them.
    """

    path: Path
    columns: list[str]
    rows: list[list[str]]
    lines: list[int]
    delimiter: str
    above: str
    has_positions: bool = False

    def texts(self, column: str) -> list[str | None]:
        """A column's cells; None where one is empty or says "n/a"."""
        index = self.columns.index(column)
        cells = (row[index].strip() if index < len(row) else "" for row in self.rows)
        return [None if cell.casefold() in _BLANKS else _unguard(cell) for cell in cells]

    def numbers(
        self, column: str, units: Sequence[str] = (), *, whole: bool = False, secret: bool = False
    ) -> list[float | None]:
        """A column's numbers, with a decimal point or a decimal comma, and optionally one of those units.

        Args:
            whole: the column counts something, so 1,200 and 1.200 are twelve hundred.
            secret: never quote a cell in a message.
        """
        cells = [cell and _without_unit(cell, units) for cell in self.texts(column)]
        mark = _decimal_mark(cells) or ("" if whole else None)
        shows_both = any("," in cell and "." in cell for cell in cells if cell)
        usual = mark or ("," if self.delimiter == ";" and any("," in cell for cell in cells if cell) else ".")
        numbers: list[float | None] = []
        for row, cell in enumerate(cells):
            hidden = secret or (self.has_positions and bool(re.search(r"\d", cell or "")))
            if cell and _EITHER.fullmatch(cell) and usual not in cell and not (whole or shows_both):
                self.refuse(row, f"{describe(column, cell, hidden)} could have decimals or thousands. Write it plainly")
            number = None if cell is None else _number(cell, mark)
            if cell is not None and not math.isfinite(number or 0):
                self.refuse(row, f"{describe(column, cell, hidden)} is not a number")
            numbers.append(number)
        return numbers

    @property
    def decimal_mark(self) -> str:
        """The one that its numbers use, or else the one that goes with its delimiter."""
        numbers = [cell for row in self.rows for cell in row if _NUMBER.fullmatch(cell)]
        marks = (mark for cell in numbers for mark in ".," if mark in cell)
        return _decimal_mark(numbers) or next(marks, "," if self.delimiter == ";" else ".")

    def refuse(self, row: int, cause: str) -> NoReturn:
        cause = cause if cause.endswith("?") else f"{cause}."
        raise InputError(f"{self.path}, line {self.lines[row]}: {cause}" if self.above else f"{self.path}: {cause}")


def read_table(path: Path, is_header: Callable[[list[str]], bool], expected: str) -> Table:
    """Read a file that may have titles above its header, empty rows, and commas, semicolons or tabs.

    Args:
        is_header: recognises the header by its lower-case names.
        expected: describes that header, for the error message.
    """
    lines = _lines(path)
    if header := _find_header(lines, is_header):
        return _read_body(path, lines, *header)
    raise InputError(f"{path}: found no header row with {expected}.")


def has_header(path: Path, is_header: Callable[[list[str]], bool]) -> bool:
    """Whether `read_table` would find one."""
    return _find_header(_lines(path), is_header) is not None


def _lines(path: Path) -> list[str]:
    return io.StringIO(read_text(path).replace("\0", "")).readlines()


def _find_header(lines: list[str], is_header: Callable[[list[str]], bool]) -> tuple[int, list[str], str] | None:
    """Its line, its names and its delimiter."""
    for start, line in enumerate(lines[:_MAX_TITLE_LINES]):
        for delimiter in sorted(",;\t|", key=line.count, reverse=True):
            try:
                names = [
                    _column_name(cell) for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                ]
            except csv.Error:
                continue
            if is_header(names):
                return start + 1, names, delimiter
    return None


def write_rows(file: IO[str], rows: Iterable[Sequence[str | float | None]], like: Table | None = None) -> None:
    """Plain CSV, or that table's kind. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    delimiter, mark = (like.delimiter, like.decimal_mark) if like else (",", ".")
    csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows([_cell(v, mark) for v in row] for row in rows)


def describe(column: str, cell: str, secret: bool = False) -> str:
    """A cell for a message. In a damaged row a coordinate can land under any column, so one is never quoted."""
    return column if secret or re.search(r"\d[.,]\d{4}|\n", cell) else f"{column} {cell[:60]!r}"


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text) or _GROUPED.fullmatch(text))


def _read_body(path: Path, lines: list[str], first: int, names: list[str], delimiter: str) -> Table:
    table = Table(path, names, [], [], delimiter, "".join(lines[:first]).rstrip("\n"))
    reader = csv.reader(lines[first:], delimiter=delimiter, skipinitialspace=True)
    start = first
    try:
        for row in reader:
            end = first + reader.line_num
            if end > start + 1 or lines[start].count('"') % 2:
                _require_closed_quotes(lines[start:end], delimiter)
            # Files that were joined end to end repeat their header.
            is_header = all(_column_name(cell) == name for cell, name in zip(row, names, strict=False))
            if "".join(row).strip() and not is_header:
                table.rows.append(row)
                table.lines.append(start + 1)
                if "".join(row[len(names) :]).strip():
                    table.refuse(-1, f"{len(row)} cells under {len(names)} columns. Is a '{delimiter}' inside a value?")
            start = end
    except csv.Error:
        raise InputError(f"{path}, line {start + 1}: a quotation mark is never closed.") from None
    return table


def _require_closed_quotes(lines: list[str], delimiter: str) -> None:
    """Or a stray mark swallows the rows after it."""
    next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))


def _column_name(cell: str) -> str:
    return " ".join(_unguard(cell.strip()).casefold().split())


def _without_unit(cell: str, units: Sequence[str]) -> str:
    cell = cell.replace("\u2212", "-")
    unit = next((unit for unit in units if cell.casefold().endswith(unit)), "")
    return cell[: len(cell) - len(unit)].strip()


def _number(cell: str, mark: str | None) -> float:
    """NaN if it is none. In 1,234 the comma separates thousands only if the column's decimal mark is another."""
    if (grouped := _GROUPED.fullmatch(cell)) and (mark not in (None, grouped[1]) or not _EITHER.fullmatch(cell)):
        cell = cell.replace(grouped[1], "")
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else math.nan


def _decimal_mark(cells: Sequence[str | None]) -> str | None:
    """The column's decimal mark, from the first cell that cannot be read both ways as 1,234 can."""
    for cell in cells:
        if cell and not _EITHER.fullmatch(cell) and (marks := re.findall(r"[.,]", cell)):
            return str(marks[-1]) if cell.count(marks[-1]) == 1 else ".,".replace(marks[-1], "")
    return None


def _cell(value: str | float | None, mark: str) -> str:
    if isinstance(value, str):
        return f"'{value}" if value.startswith(_FORMULA_STARTS) and not is_number(value) else value
    text = "" if value is None else f"{value + 0:.10g}"
    return text.replace(".", mark)


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_STARTS) else cell
