"""Whole-flight CSV logs: Airdata's, Litchi's, and DJI's text logs once converted."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

import dateutil.parser

from vantage.errors import InputError
from vantage.tables import Table, has_header, read_table
from vantage.telemetry.gimbal import tidy_angles
from vantage.telemetry.samples import ANGLE_LIMITS, FOOT_M, SEA_LEVEL_ONLY, Heights, Log, Sample, fix
from vantage.telemetry.sun import light_at


def _with_units(units: Mapping[str, float], *stems: str) -> dict[str, float]:
    return {stem + unit: factor for stem in stems for unit, factor in units.items()}


# Columns go by their letters alone, and each has its factor to metres, degrees or seconds.
_LENGTHS = {"m": 1.0, "meters": 1.0, "metres": 1.0, "ft": FOOT_M, "feet": FOOT_M}
_DEGREES = {"": 1.0, "deg": 1.0, "degrees": 1.0, "rad": 180 / math.pi}
_HEIGHT_STEMS = ("heightabovetakeoff", "osdheight")
# DJI's own unit is the metre. Airdata and Litchi follow the user's setting, so a bare name of theirs could be feet.
_HEIGHT = _with_units(_LENGTHS, *_HEIGHT_STEMS) | {"osdheight": 1.0}
_ABOVE_SEA = _with_units(_LENGTHS, "altitudeabovesealevel", "osdaltitude") | {"osdaltitude": 1.0}
_ALTITUDE = _with_units(_LENGTHS, "altitude")  # above take-off in Litchi's logs, above sea level in Airdata's
_ANGLE_STEMS = {"pitch": ("gimbalpitch",), "yaw": ("gimbalheading", "gimbalyaw"), "roll": ("gimbalroll",)}
_ANGLES = {axis: {f"gimbal{axis}raw": 0.1} | _with_units(_DEGREES, *stems) for axis, stems in _ANGLE_STEMS.items()}
_ELAPSED = _with_units({"millisecond": 0.001, "milliseconds": 0.001, "ms": 0.001}, "time")
_FLY_TIME = {"osdflytimes": 1.0, "osdflytime": 1.0}
_LITCHI = ("gimbalpitchraw", "istakingvideo")
_RECORDING = ("isvideo", "istakingvideo", "customisvideo", "cameraisvideo")
_CLOCKS = (
    "datetimeutc",
    "datetimelocal",
    "customupdatetimelocal",
    "customupdatetimeutc",
    "customupdatetime",
    "customdatetime",
)
_DATES = ("customdatelocal", "customdateutc")
_NO_CLOCK = "the clock is not a date and a time such as 2025-06-14 12:10:05"
_YES = ("1", "1.0", "1,0", "true", "yes", "recording", "wahr", "vrai", "vero", "verdadero")  # spreadsheets translate


def is_flight_log(path: Path) -> bool:
    """Tables of conditions have heights too, but no clock."""
    times = (*_ELAPSED, *_FLY_TIME, *_CLOCKS)
    return has_header(path, lambda names: _has_measures(names) and bool(_find(names, times)))


def read_flight_log(path: Path, heights: Heights) -> Log:
    table = read_table(path, _has_measures, "the height or the gimbal pitch of an Airdata, Litchi or DJI log")
    is_cut_off = len(table.rows) > 1 and len(table.rows[-1]) < len(table.rows[-2])
    table, log = replace(table, has_positions=True), Log(path, [], whole_flight=True, is_cut_off=is_cut_off)
    if is_cut_off:
        table.rows.pop()
        log.warnings.append(f"line {table.lines.pop()} is cut off, and is left out")
    if _find(table.columns, _LITCHI):
        relative, above_sea = _measure(table, log, _HEIGHT | _ALTITUDE, "altitude"), _measure(table, log, _ABOVE_SEA)
    else:
        relative = _measure(table, log, _HEIGHT, *_HEIGHT_STEMS)
        above_sea = _measure(table, log, _ABOVE_SEA | _ALTITUDE)
    angles = (_measure(table, log, _ANGLES[axis], *_ANGLE_STEMS[axis], limit=ANGLE_LIMITS[axis]) for axis in _ANGLES)
    clocks, unread = _clocks(table)
    places = list(map(fix, _coordinate(table, "latitude"), _coordinate(table, "longitude"), strict=True))
    columns = zip(_times(table, log, clocks, unread), relative, above_sea, *angles, _recording(table), strict=True)

    doubtful = []
    for row, (time, height, elevation, pitch, yaw, roll, recording) in enumerate(columns):
        light = light_at(clocks[row], places[row])
        if light is None and len({light_at([clock], places[row]) for clock in clocks[row]}) > 1:
            doubtful.append(table.lines[row])
        altitude = heights.above_takeoff(height, elevation)
        log.samples.append(
            Sample(time, altitude, pitch, light, recording, yaw_deg=yaw, roll_deg=roll, position=places[row])
        )
    tidy_angles(log)
    if log.samples and all(sample.altitude_m is None for sample in log.samples):
        log.warnings.append(SEA_LEVEL_ONLY if any(above_sea) else "it has no height column with a unit")
    if unread:
        log.warnings.append(
            f"line {table.lines[unread[0]]}: {_NO_CLOCK}, so the light is unknown in {len(unread)} rows"
        )
    if doubtful:
        log.warnings.append(
            f"from line {doubtful[0]} the light is unknown, because the clock could be UTC or local, or its date "
            "day first or month first. State it with --set light=day or --set light=night"
        )
    return log


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name)


def _find(names: Sequence[str], wanted: Iterable[str]) -> list[str]:
    """The names that are among those wanted, whatever their spaces and punctuation, in the order of those."""
    spelt = {_letters(name): name for name in reversed(names)}
    return [spelt[one] for one in wanted if one in spelt]


def _has_measures(names: Sequence[str]) -> bool:
    return bool(_find(names, (*_HEIGHT, *_HEIGHT_STEMS, *_ABOVE_SEA, *_ALTITUDE, *_ANGLES["pitch"])))


def _measure(
    table: Table, log: Log, factors: Mapping[str, float], *stems: str, limit: float = math.inf
) -> list[float | None]:
    """From the first of those columns that holds anything.

    Args:
        stems: names that are refused if they come with no known unit and nothing takes their place.
    """
    columns = _find(table.columns, factors)
    for column in columns:
        texts, factor = table.texts(column), factors[_letters(column)]
        # Airdata fills the columns that a plan does not cover with an advertisement.
        if any("subscription" in (text or "").casefold() for text in texts[:1]):
            log.warnings.append(f"{column} is left empty by Airdata's plan")
        elif any(texts):
            numbers = table.numbers(column, whole=factors is _ELAPSED)
            values = [None if number is None else round(number * factor, 6) for number in numbers]
            for row in (row for row, value in enumerate(values) if abs(value or 0) >= limit):
                table.refuse(row, f"{column} is too large for an angle")
            return values
    for column in () if columns else table.columns:
        if _letters(re.split(r"[(\[]", column)[0]) in stems:
            units = "(degrees)" if limit < math.inf else "(m) or (feet)"
            raise InputError(f"{table.path}: {column} has no unit that Vantage knows. End its name in {units}.")
    return [None] * len(table.rows)


def _coordinate(table: Table, name: str) -> list[float | None]:
    columns = _find(table.columns, _with_units({"": 1, "deg": 1, "degrees": 1}, name, f"osd{name}"))
    return table.numbers(columns[0], secret=True) if columns else [None] * len(table.rows)


def _recording(table: Table) -> list[bool]:
    columns = _find(table.columns, _RECORDING)
    texts = table.texts(columns[0]) if columns else [None] * len(table.rows)
    return [(text or "").casefold() in _YES for text in texts]


def _times(table: Table, log: Log, clocks: list[list[datetime]], unread: list[int]) -> list[float | None]:
    """Seconds since the first row."""
    times = _measure(table, log, _ELAPSED)
    if all(time is None for time in times):
        times = [readings[0].replace(tzinfo=UTC).timestamp() if readings else None for readings in clocks]
        # The flying time stands still on the ground, so it serves only if a spreadsheet has spoilt the clock.
        is_spoilt = None in times or len(set(times)) < len(times) / 2
        if is_spoilt and any(fly_times := _measure(table, log, _FLY_TIME)):
            times = fly_times
        elif unread:
            table.refuse(unread[0], _NO_CLOCK)
    first = next((time for time in times if time is not None), None)
    if first is None:
        if table.rows:
            raise InputError(f"{table.path} has no time column: expected time(millisecond) or CUSTOM.updateTime.")
        return []
    if untimed := times.count(None):
        log.warnings.append(f"line {table.lines[times.index(None)]} has no time, so {untimed} rows cannot join a video")
    return [None if time is None else round(time - first, 3) for time in times]


def _clocks(table: Table) -> tuple[list[list[datetime]], list[int]]:
    """Every instant that each row's clock could mean, and the rows whose clock cannot be read."""
    column = next(iter(_find(table.columns, _CLOCKS)), None)
    if column is None:
        return [[] for _ in table.rows], []
    texts = table.texts(column)
    if "updatetime" in _letters(column) and (dates := _find(table.columns, _DATES)):
        texts = [date and time and f"{date} {time}" for date, time in zip(table.texts(dates[0]), texts, strict=True)]
    zones = (UTC,) if "utc" in column else (None,) if "local" in column else (None, UTC)
    readings = [_read_clock(text) if text else () for text in texts]
    clocks = [
        [one.replace(tzinfo=one.tzinfo or zone) for one in row if one.year > 2000 for zone in zones]  # else not yet set
        for row in readings
    ]
    return clocks, [row for row, text in enumerate(texts) if text and not readings[row]]


@lru_cache(maxsize=16)
def _read_clock(text: str) -> tuple[datetime, ...]:
    """One reading, or two where the day and the month could be either way round."""
    # 02:05.1 is what a spreadsheet leaves of 12:02:05.1.
    if not re.search(r"\d\W+\w+\W+\d+[^\d:]+\d+:\d\d(?![.,]\d)", text):
        return ()
    try:
        return (datetime.fromisoformat(text.replace("/", "-")),)
    except ValueError:
        orders = (False,) if re.match(r"\d{4}", text) else (True,) if re.match(r"\d+\.", text) else (False, True)
    try:
        return tuple(dict.fromkeys(dateutil.parser.parse(text, dayfirst=day_first) for day_first in orders))
    except ValueError, ArithmeticError:
        return ()
