"""conditions.csv: a `file` column (an image or a folder), optionally `group`, and one column a value."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from vantage.data.dataset import Record
from vantage.data.names import FrameIndex
from vantage.errors import InputError, abridge
from vantage.tables import Table, read_table, write_rows
from vantage.telemetry.conditions import PITCH_UP, Conditions, column_key, looks_up, read_columns, reading_of

FILE_NAME = "conditions.csv"
ESTIMATED = "estimated"  # names the row's columns whose values `vantage label` estimated
FILE_COLUMNS = ("file", "file_name", "filename")

_IMAGE_DEPTH = 1 << 30


@dataclass(frozen=True)
class Row:
    """`values` holds the known cells, `group` and `estimated` among them."""

    file: str
    values: dict[str, Any]
    line: int = 0


def find_file(root: Path) -> Path:
    return next(root.glob(FILE_NAME, case_sensitive=False), root / FILE_NAME)


def read_conditions(path: Path) -> list[Row]:
    return _rows(_read_table(path))


def names_any(path: Path, files: Sequence[str]) -> bool:
    """Whether a row could be for one of those files."""
    table, index = _read_table(path), FrameIndex(files, str(path.parent))
    names = table.texts(next(column for column in FILE_COLUMNS if column in table.columns))
    return any(index.images(name) or index.folder(name) for name in names if name)


def parse_stated(pairs: Sequence[str]) -> Conditions:
    """`COLUMN=VALUE` options, by the rules of the file's cells."""
    cells: dict[str, str] = {}
    for pair in pairs:
        column, _, value = pair.partition("=")
        if (column := column_key(column)) in ("", ESTIMATED, *FILE_COLUMNS) or not value.strip():
            raise InputError(f"--set takes a condition and its value, such as pitch_deg=-90, not '{pair}'.")
        if cells.setdefault(column, value) != value:
            raise InputError(f"--set gives {column} twice.")
    columns = _columns(Table(Path("--set"), list(cells), [list(cells.values())], [0], ",", ""), list(cells))
    return Conditions({column: value for column, (value,) in columns.items() if value is not None}).without_aliases()


def _read_table(path: Path) -> Table:
    table = read_table(path, lambda names: any(column_key(name) in FILE_COLUMNS for name in names), "a `file` column")
    return replace(table, columns=[column_key(name) for name in table.columns])


def _rows(table: Table) -> list[Row]:
    named = [column for column in table.columns if column]
    if repeated := {column for column in named if named.count(column) > 1}:
        raise InputError(f"{table.path}: the header has {abridge(sorted(repeated))} more than once.")
    key = next(column for column in FILE_COLUMNS if column in named)
    return named_rows(table, key, known_values(table, [column for column in named if column != key]))


def known_values(table: Table, keys: Sequence[str]) -> list[dict[str, Any]]:
    """Each row's values under those columns, less the unknown ones."""
    columns = _columns(table, keys)
    return [{key: own[row] for key, own in columns.items() if own[row] is not None} for row in range(len(table.rows))]


def named_rows(table: Table, key: str, known: Iterable[dict[str, Any]]) -> list[Row]:
    """Each row's known values, for the file that its column `key` names."""
    rows = []
    for index, (file, values) in enumerate(zip(table.texts(key), known, strict=True)):
        if file:
            rows.append(Row(file, values, table.lines[index]))
        elif values:
            table.refuse(index, "the row names no file")
    return rows


def with_rows(
    path: Path, rows: Sequence[Row], columns: Sequence[str] = (), replaces_estimates_of: Sequence[str] = ()
) -> str:
    """The file's text with further rows, and any columns that it lacks. Its other cells keep their text."""
    if looks_up([row.values["pitch_deg"] for row in rows if "pitch_deg" in row.values]):  # a log's sign is sure
        renamed = ({PITCH_UP if key == "pitch_deg" else key: value for key, value in r.values.items()} for r in rows)
        rows = [replace(row, values=values) for row, values in zip(rows, renamed, strict=True)]
    table = _read_table(path) if path.exists() else Table(path, ["file"], [], [], ",", "file")
    wanted = dict.fromkeys([*columns, *(column for row in rows for column in row.values)])
    added = [column for column in wanted if column not in table.columns]
    header = [*table.columns, *added]
    key = next(column for column in FILE_COLUMNS if column in header)
    kept = []
    for cells in table.rows:
        cells = (cells + [""] * len(header))[: len(header)]
        if not _drop_estimates(header, cells, replaces_estimates_of) or sum(map(bool, cells)) > 1:
            kept.append(cells)
    text = io.StringIO()
    text.write(table.delimiter.join([table.above, *added]) + "\n")
    write_rows(text, [*kept, *([*map((row.values | {key: row.file}).get, header)] for row in rows)], table)
    return text.getvalue()


def _drop_estimates(header: list[str], cells: list[str], columns: Sequence[str]) -> bool:
    marked = cells[header.index(ESTIMATED)].split() if ESTIMATED in header else []
    if dropped := [column for column in marked if column in columns]:
        cells[header.index(ESTIMATED)] = " ".join(column for column in marked if column not in dropped)
        for column in dropped:
            cells[header.index(column)] = ""
    return bool(dropped)


def apply_conditions(path: Path, records: Sequence[Record]) -> list[str]:
    return apply_rows(path, read_conditions(path), records, path.parent)


def apply_rows(path: Path, rows: Sequence[Row], records: Sequence[Record], root: Path) -> list[str]:
    """Give the records the values of a file's rows, and return warnings.

    An image's row beats its folder's, a folder's beats its parent's, and all beat an estimate.
    """
    index = FrameIndex([record["file_name"] for record in records], str(root))
    chosen: dict[tuple[int, str], tuple[tuple[bool, int], Row]] = {}
    unmatched = []
    for row in rows:
        frames = index.images(row.file)
        if len(frames) > 1 and not index.are_copies(frames):
            found = abridge((records[frame]["file_name"] for frame in frames), 2)
            raise InputError(f"{path}, line {row.line}: '{row.file}' could be {found}. Add its folder.")
        matches = [(_IMAGE_DEPTH, frames)] if frames else index.folder(row.file)
        if not matches:
            unmatched.append(f"line {row.line} ('{row.file}')")
        estimated = row.values.get(ESTIMATED, "").split()
        estimated += [reading.column for reading in map(reading_of, estimated) if reading]
        for depth, frames in matches:
            for column, value in row.values.items():
                rank = column not in estimated, depth
                for frame in frames if column != ESTIMATED else ():
                    best, other = chosen.setdefault((frame, column), (rank, row))
                    if rank == best and other.values[column] != value:
                        raise InputError(
                            f"{path}, line {row.line}: {column} of '{row.file}' contradicts line {other.line}."
                        )
                    if rank > best:
                        chosen[frame, column] = rank, row
    if rows and len(unmatched) == len(rows):
        raise InputError(f"{path}: no row matches an image of the dataset: {abridge(unmatched, 3)}.")

    for (frame, column), ((is_given, _), row) in chosen.items():
        record = records[frame]
        if column == "group":
            record["group"] = row.values[column]
        elif is_given or column not in record["conditions"]:
            record["conditions"][column] = row.values[column]
            if not is_given:
                record.setdefault(ESTIMATED, []).append(column)
    return [f"{path}: rows that match no image: {abridge(unmatched, 20)}."] if unmatched else []


def _columns(table: Table, keys: Sequence[str]) -> dict[str, list[Any]]:
    columns = read_columns(table, [key for key in keys if key not in ("group", ESTIMATED)])
    if "group" in keys:  # Flight1 and flight1 are one flight
        spellings = {text.casefold(): text for text in reversed(table.texts("group")) if text}
        columns["group"] = [text and spellings[text.casefold()] for text in table.texts("group")]
    return columns | ({ESTIMATED: table.texts(ESTIMATED)} if ESTIMATED in keys else {})
