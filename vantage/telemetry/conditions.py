"""What is known of a frame, under standard names and in standard units. A given value is used, or refused by name."""

import difflib
import math
import re
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

from vantage.errors import InputError, abridge
from vantage.tables import Table, describe, is_number

STANDARD_COLUMNS = ("altitude_m", "pitch_deg", "light")
CAMERA_COLUMNS = ("hfov_deg", "yaw_deg", "roll_deg")
PITCH_UP = "pitch_up_deg"  # pitch_deg, for a camera that really looks up

_LENGTHS = {"m": 1.0, "meter": 1.0, "meters": 1.0, "metre": 1.0, "metres": 1.0, "cm": 0.01, "mm": 0.001, "km": 1000.0}
_LENGTHS |= {"ft": 0.3048, "foot": 0.3048, "feet": 0.3048, "yd": 0.9144}
_ANGLES = {"°": 1.0, "deg": 1.0, "degree": 1.0, "degrees": 1.0, "rad": 180 / math.pi, "radians": 180 / math.pi}
_CAMERA = "(?:gimbal|gb|camera|cam)?"
# A header's words without their separators; then the standard column, and the sign and offset that lead to it.
_HEADERS = (
    (
        "(?:flight|flying|drone|uav|osd|camera|agl|rel|relative)?(?:altitude|alt|height|agl)"
        "(?:agl|abovetakeoff(?:point)?|aboveground(?:level)?|rel|relative)?",
        *("altitude_m", 1, 0),
    ),
    (f"{_CAMERA}pitch(?:angle|up)?", "pitch_deg", 1, 0),
    (f"{_CAMERA}(?:pitchdown|depression)(?:angle)?", "pitch_deg", -1, 0),
    (f"{_CAMERA}offnadir(?:angle)?", "pitch_deg", 1, -90),
    (f"{_CAMERA}(?:hfov|horizontalfov|horizontalfieldofview)", "hfov_deg", 1, 0),
    (f"{_CAMERA}(?:yaw|heading)(?:angle)?", "yaw_deg", 1, 0),
    (f"{_CAMERA}roll(?:angle)?", "roll_deg", 1, 0),
)
_POSSIBLE = {
    "pitch_deg": (-135, 90, "0 is level, and -90 straight down"),
    "hfov_deg": (0.1, 175, "it is the angle between the frame's left and right edges"),
    "yaw_deg": (-360, 360, "it is degrees clockwise from north"),
    "roll_deg": (-360, 360, "it is degrees"),
}
_LIGHTS = {name: name for name in ("day", "night", "twilight", "fog")}
_LIGHTS |= {"daylight": "day", "dusk": "twilight", "dawn": "twilight"}
_SPELT = {"altitude": "altitude_m", "height": "altitude_m", "pitch": "pitch_deg", "hfov": "hfov_deg"}
_OTHER_WORDS = re.compile("(?<![a-z])(latitude|attitude|weight|patch|msl|asl|amsl|sea|abs|absolute|gps|px|pixels?)")
_UPWARD_DEG = 10
_STEEP_DEG = 45  # even a few of these show that flights which count differently have been pooled
_MOSTLY = 0.9


class Conditions(dict[str, Any]):
    """Checked values by column. An unknown one is absent. The standard columns hold floats, but `light` a name."""

    def __or__(self, other: Mapping[str, Any]) -> Self:  # type: ignore[override]
        return type(self)({**self, **other})

    def without_aliases(self) -> Self:
        """Less the numbers that a standard column repeats in its own unit, and may since have overridden."""
        return type(self)({key: value for key, value in self.items() if not is_alias(key) or isinstance(value, str)})

    @classmethod
    def parse(cls, given: Mapping[str, Any] | None, *, expected: Sequence[str] = ()) -> Conditions:
        """From a caller's mapping, whose numbers may be text or NumPy's.

        Args:
            expected: a mapping that has none of these columns, nor any standard one, is refused.
        """
        if isinstance(given, Conditions):
            return given
        if given is not None and not hasattr(given, "items"):
            raise InputError(f"Conditions are a mapping, such as {{'altitude_m': 80}}, not {type(given).__name__}.")
        (values,) = parse_many([{} if given is None else given], "conditions")
        if expected and values and values.keys().isdisjoint({*expected, *STANDARD_COLUMNS, *CAMERA_COLUMNS}):
            raise InputError(f"The model has no use for {abridge(values)}. It takes {', '.join(expected)}.")
        return values


@dataclass(frozen=True)
class Reading:
    """What a header says of its numbers. `unit` is empty if it names none."""

    column: str
    unit: str
    sign: int
    offset: int


def column_key(name: str) -> str:
    """A column's name as a key of the conditions: `Altitude (m)` is `altitude_m`."""
    return re.sub(r"\W+", "_", name.casefold()).strip("_")


@cache
def reading_of(key: str) -> Reading | None:
    for words, column, sign, offset in _HEADERS:
        units = "|".join(_units(column))
        unit_last = re.sub(f"((?:_in)?_(?:{units}))(_.+)", r"\2\1", key)  # as in `Altitude (ft AGL)`
        if match := re.fullmatch(f"{words}(?:(?:in)?({units}))?", unit_last.replace("_", "")):
            return Reading(column, match[1] or "", sign, offset)
    return None


def is_alias(key: str) -> bool:
    """Whether it is another name for a standard column."""
    return bool((reading := reading_of(key)) and reading.column != key)


def parse_many(frames: Sequence[Mapping[Any, Any]], source: str) -> list[Conditions]:
    """Several frames' mappings. They are judged together, as a table's columns are."""
    plain = [{column_key(str(key)): _builtin(value) for key, value in frame.items()} for frame in frames]
    keys = list(dict.fromkeys(key for frame in plain for key in frame))
    cells = [[_cell(frame.get(key)) for key in keys] for frame in plain]
    columns = read_columns(Table(Path(source), keys, cells, [0] * len(cells), ",", ""), keys)
    # Only the standard columns take a type. A caller's own keep theirs.
    typed = {key: values for key, values in columns.items() if key == "light" or reading_of(key)}
    for row, frame in enumerate(plain):
        frame.update({key: values[row] for key, values in typed.items() if not isinstance(frame.get(key), list)})
    return [Conditions({key: value for key, value in frame.items() if value is not None}) for frame in plain]


def read_columns(table: Table, keys: Sequence[str]) -> dict[str, list[Any]]:
    """The values of those columns, and of each standard column that one of them stands for. None is unknown."""
    columns: dict[str, list[Any]] = {}
    measured: dict[str, dict[str, list[float | None]]] = {}
    for key in keys:
        if (reading := reading_of(key)) and (unit := _unit_of(table, key, reading)):
            factors = _units(reading.column)
            spellings = sorted((name for name in factors if factors[name] == factors[unit]), key=len, reverse=True)
            columns[key] = numbers = table.numbers(key, spellings)
            scale = reading.sign * factors[unit]
            standard = [None if number is None else round(number * scale + reading.offset, 6) for number in numbers]
            measured.setdefault(reading.column, {})[key] = standard
        else:
            columns[key] = _values(table, key)
    for column, candidates in measured.items():
        columns[column] = _merged(table, column, candidates)
    for key in keys:
        if not reading_of(key) and (meant := _meant(key, columns[key])) and meant not in columns:
            raise InputError(f"{table.path}: {key} is no standard condition. Did you mean {meant}? If not, rename it.")
    return columns


def looks_up(pitches: Sequence[float]) -> bool:
    """Drones look down, so such numbers are more likely to count from another zero, or the other way."""
    if (highest := max(pitches, default=0)) <= _UPWARD_DEG:
        return False
    return highest >= _STEEP_DEG or min(pitches) >= 0 or statistics.median(pitches) > _UPWARD_DEG


def _units(column: str) -> Mapping[str, float]:
    return _LENGTHS if column == "altitude_m" else _ANGLES


def _unit_of(table: Table, key: str, reading: Reading) -> str | None:
    """The header's, the cells', or else the standard one. None if the column holds something else."""
    if reading.unit:
        return reading.unit
    units, texts = _units(reading.column), [text.casefold() for text in table.texts(key) if text]
    parts = [re.fullmatch(f"(.*?) *({'|'.join(units)})?", text, re.DOTALL) for text in texts]
    numbers = [part for part in parts if part and is_number(part[1].replace("\u2212", "-"))]
    is_code = key == "altitude" and set(texts) <= set("0123")  # for low, medium and high
    is_size = key == "height" and "width" in table.columns
    if len(numbers) < _MOSTLY * len(texts) or is_code or is_size:
        return None
    return next((part[2] for part in numbers if part[2]), next(iter(units)))


def _merged(table: Table, column: str, candidates: Mapping[str, list[float | None]]) -> list[float | None]:
    """Several columns may give one condition, such as one in feet and one in metres, as long as they agree."""
    merged: list[float | None] = [None] * len(table.rows)
    for key in sorted(candidates, key=_vagueness):
        values = candidates[key]
        both = [(row, a, b) for row, (a, b) in enumerate(zip(merged, values, strict=True)) if None not in (a, b)]
        if clash := [row for row, a, b in both if not math.isclose(a or 0, b or 0, rel_tol=0.01, abs_tol=0.6)]:
            if _vagueness(key) > min(map(_vagueness, candidates)):  # the airframe's, or above the sea
                continue
            table.refuse(clash[0], f"{' and '.join(candidates)} disagree. Rename the one that is not {column}")
        _check(table, key, column, values)
        merged = [value if known is None else known for known, value in zip(merged, values, strict=True)]
    return merged


def _vagueness(key: str) -> int:
    """`gimbal_pitch` says more than `pitch_deg`, and that more than `pitch`."""
    reading = reading_of(key)
    return 0 if re.search("gimbal|cam|gb|rel|agl|above", key) else 1 if reading and reading.unit else 2


def _check(table: Table, key: str, column: str, values: Sequence[float | None]) -> None:
    known = {row: value for row, value in enumerate(values) if value is not None}
    least, most, meaning = _POSSIBLE.get(column, (-math.inf, math.inf, ""))
    for row in (row for row, value in known.items() if not least <= value <= most):
        table.refuse(row, f"{describe(key, table.texts(key)[row] or '')} is impossible: {meaning}")
    if column == "pitch_deg" and not re.search("up|nadir", key) and looks_up(list(known.values())):
        row = max(known, key=known.__getitem__)
        table.refuse(
            row,
            f"{describe(key, table.texts(key)[row] or '')} would look up, since {meaning}. Name it pitch_down_deg "
            f"if 90 is straight down, off_nadir_deg if 0 is, or {PITCH_UP} if the camera does look up",
        )


def _values(table: Table, key: str) -> list[Any]:
    texts = table.texts(key)
    if key == "light":
        for row, text in enumerate(texts):
            if text and text.casefold() not in _LIGHTS:
                table.refuse(row, f"{describe(key, text)} is not day, night, twilight or fog")
        return [text and _LIGHTS[text.casefold()] for text in texts]
    known = [text for text in texts if text]
    # A stray word among numbers is a slip, which `numbers` names. Codes such as 007 stay text.
    is_code = any(re.match(r"0\d", text) for text in known)
    return list(table.numbers(key) if sum(map(is_number, known)) >= _MOSTLY * len(known) and not is_code else texts)


def _meant(key: str, values: Sequence[Any]) -> str | None:
    """The standard column that a name seems to be a misspelling of, given what it holds."""
    known = [value for value in values if value is not None]
    if known and all(str(value).casefold() in _LIGHTS for value in known):
        return "light" if key != "light" and difflib.get_close_matches(key, ["light"], cutoff=0.75) else None
    if not known or not all(isinstance(value, float) for value in known) or _OTHER_WORDS.search(key):
        return None
    first, *rest = re.sub(f"^{_CAMERA}_?", "", key).split("_")
    close = difflib.get_close_matches(first, _SPELT, n=1, cutoff=0.8)
    return _SPELT[close[0]] if close and len(rest) < 2 else None


def _builtin(value: Any) -> Any:
    """NumPy's and PyTorch's numbers as Python's. NaN is unknown."""
    value = value.tolist() if hasattr(value, "tolist") else list(value) if isinstance(value, tuple) else value
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    return None if isinstance(value, float) and math.isnan(value) else value


def _cell(value: Any) -> str:
    """A frame may have several names under one column, as a view can. Numbers cannot be several."""
    is_names = isinstance(value, list) and all(isinstance(one, str) for one in value)
    return "" if value is None else "".join(value[:1]) if is_names else str(value)
