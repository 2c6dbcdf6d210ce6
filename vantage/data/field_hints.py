"""The lines that a dataset's fields.yaml seems to lack. They are only offered: a name does not prove a unit or sign."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import yaml

from vantage.data import condition_table, field_rules
from vantage.data.dataset import Record
from vantage.data.field_rules import FOCAL_35MM, FOCAL_PX, is_position, last_name, unit_in
from vantage.data.fields import entries_table, find_column, read_image_table
from vantage.data.names import FrameIndex
from vantage.errors import InputError
from vantage.tables import Table
from vantage.telemetry.conditions import Reading, column_key, looks_up, reading_of

_LENSES = {FOCAL_35MM: r"focal.*35.*", FOCAL_PX: r"focal.*(px|pixels?)|calibratedfocallength"}
_MEANINGS = {
    "altitude_m": "the height above take-off",
    "yaw_deg": "the camera's, clockwise from north",
    "roll_deg": "the camera's, clockwise",
    "hfov_deg": "the angle between the frame's left and right edges",
    FOCAL_35MM: "the 35 mm equivalent, zoom included",
    FOCAL_PX: "in pixels of these images",
}


def field_hints(root: Path, records: Sequence[Record]) -> list[str]:
    """A sentence for each likely field that would give a frame a condition that it lacks. Records keep their FIELDS."""
    path = field_rules.find_file(root)
    stated = field_rules.read_rules(path) if path else field_rules.FieldRules([], [], "")
    sources = [(entries_table(records), [[frame] for frame in range(len(records))], "The images'", "")]
    for table, frames in _tables(root, records, stated.file_column):
        line = "" if table.path in stated.tables else f"`{_line('table', table.path.name)}` and "
        sources.append((table, frames, f"{table.path.name}'s", line))
    hints = []
    for table, frames, owner, line in sources:
        used = {find_column(table, rule.field) for rule in stated.rules}
        for column in (column for column in table.columns if column not in used):
            if found := _offer(table, column):
                condition, advice = found
                filled = {frame for own, text in zip(frames, table.texts(column), strict=True) if text for frame in own}
                if count := sum(condition not in records[frame]["conditions"] for frame in filled):
                    hints.append(
                        f"{owner} field {column} could give {condition} to {count} frames. To use it, "
                        f"add to {path or root / field_rules.FILE_NAME}: {line}{advice}."
                    )
    return hints


def _tables(root: Path, records: Sequence[Record], file_column: str) -> Iterator[tuple[Table, list[list[int]]]]:
    """The tables at the root, with each row's frames. Any file may lie there, so one that does not read is no fault."""
    paths = set(root.glob("[!.]*.[ct]sv", case_sensitive=False)) - {condition_table.find_file(root)}
    index = FrameIndex([record["file_name"] for record in records] if paths else [], str(root))
    for path in sorted(paths):
        with contextlib.suppress(InputError):
            table, key = read_image_table(path, file_column)
            yield table, [index.images(name or "") for name in table.texts(key)]


def _offer(table: Table, column: str) -> tuple[str, str] | None:
    """The standard condition that a column may hold, and the line for it with what that takes for granted."""
    name = last_name(column)
    reading = reading_of(name)
    lens = next((key for key, words in _LENSES.items() if re.fullmatch(words, name)), None)
    is_size = name == "height" and (column == "height" or find_column(table, column_key(column)[:-6] + "width"))
    if not (reading or lens) or is_size or is_position(column):
        return None
    try:
        numbers = [number for number in table.numbers(column, ["mm", "m", "ft", "°"]) if number is not None]
    except InputError:
        return None
    if not reading:
        return "hfov_deg", f"`{_line(str(lens), column)}`, if it is {_MEANINGS[str(lens)]}"
    stem, _, usual = reading.column.rpartition("_")
    unit = unit_in(name) or usual
    other = "" if reading.unit else " in metres (altitude_ft for feet)" if usual == "m" else ", in degrees"
    if stem == "pitch":
        return reading.column, _pitch_line(column, reading, unit, numbers) + other
    return reading.column, f"`{_line(f'{stem}_{unit}', column)}`, if it is {_MEANINGS[reading.column]}{other}"


def _pitch_line(column: str, reading: Reading, unit: str, numbers: list[float]) -> str:
    down, nadir, plain = (f"`{_line(f'{name}_{unit}', column)}`" for name in ("pitch_down", "off_nadir", "pitch"))
    if reading.offset:
        return f"{nadir}, if 0 is straight down"
    if reading.sign < 0 or looks_up(numbers) or min(numbers, default=0) >= 0:
        return f"{down} if 0 is level and straight down is positive, or {nadir} if 0 is straight down"
    return f"{plain}, if it is the camera's, with 0 level and straight down negative"


def _line(key: str, value: str) -> str:
    return yaml.safe_dump({key: value}, allow_unicode=True, width=1000).strip()
