"""Whole-flight CSV logs: Airdata's, Litchi's, and DJI's text logs once converted."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

import dateutil.parser

from vantage.errors import InputError
from vantage.tables import Table, read_table
from vantage.telemetry.samples import FOOT_M, SEA_LEVEL_ONLY, Heights, Log, Sample
from vantage.telemetry.sun import light_at


def _lengths(*forms: str) -> dict[str, float]:
    units = {"m": 1.0, "meters": 1.0, "metres": 1.0, "ft": FOOT_M, "feet": FOOT_M}
    return {form.format(unit): factor for form in forms for unit, factor in units.items()}


# Column names, each with the factor to metres, degrees or seconds.
_HEIGHT = _lengths("height_above_takeoff({})", "osd.height[{}]")
_ABOVE_SEA = _lengths("altitude_above_sealevel({})", "osd.altitude[{}]")
_ALTITUDE = _lengths("altitude({})")  # above take-off in Litchi's logs, above sea level in Airdata's
_PITCH = {"gimbal_pitch(degrees)": 1.0, "gimbal.pitch": 1.0, "gimbalpitchraw": 0.1}
_ELAPSED = {"time(millisecond)": 0.001}
_FLY_TIME = {"osd.flytime[s]": 1.0}
_LITCHI = {"gimbalpitchraw", "istakingvideo"}
_RECORDING = ("isvideo", "istakingvideo", "custom.isvideo", "camera.isvideo")
_CLOCKS = (
    "datetime(utc)",
    "datetime(local)",
    "custom.updatetime[local]",
    "custom.updatetime[utc]",
    "custom.updatetime",
    "custom.datetime",
)
_NO_CLOCK = "the clock is not a date and a time such as 2025-06-14 12:10:05"
_DATE = "custom.date[local]"
_OTHERS = (_DATE, "osd.latitude", "osd.longitude")
_YES = ("1", "1.0", "1,0", "true", "yes", "recording", "wahr", "vrai", "vero", "verdadero")  # spreadsheets translate


def read_flight_log(path: Path, heights: Heights) -> Log:
    measures = {*_HEIGHT, *_ABOVE_SEA, *_ALTITUDE, *_PITCH}
    table = read_table(
        path,
        lambda names: not measures.isdisjoint(map(_standard_name, names)),
        "the height or the gimbal pitch of an Airdata, Litchi or DJI log",
    )
    table.columns[:] = map(_standard_name, table.columns)
    log = Log(path, [], whole_flight=True)
    if len(table.rows) > 1 and len(table.rows[-1]) < len(table.rows[-2]):
        table.rows.pop()
        log.warnings.append(f"line {table.lines.pop()} is cut off, and is left out")
    is_litchi = not _LITCHI.isdisjoint(table.columns)
    relative = _measure(table, _HEIGHT | (_ALTITUDE if is_litchi else {}))
    above_sea = _measure(table, _ABOVE_SEA | ({} if is_litchi else _ALTITUDE))
    clocks, unread = _clocks(table)
    places = list(zip(_coordinate(table, "latitude"), _coordinate(table, "longitude"), strict=True))
    columns = zip(
        _times(table, clocks, unread), relative, above_sea, _measure(table, _PITCH), _recording(table), strict=True
    )

    doubtful = []
    for row, (time, height, elevation, pitch, recording) in enumerate(columns):
        light = light_at(clocks[row], *places[row])
        if light is None and len({light_at([clock], *places[row]) for clock in clocks[row]}) > 1:
            doubtful.append(table.lines[row])
        log.samples.append(Sample(time, heights.above_takeoff(height, elevation), pitch, light, recording))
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


def _standard_name(name: str) -> str:
    """A column's name as it is spelt above, whatever its spaces and punctuation."""
    known = (*_HEIGHT, *_ABOVE_SEA, *_ALTITUDE, *_PITCH, *_ELAPSED, *_FLY_TIME, *_RECORDING, *_CLOCKS, *_OTHERS)
    return next((one for one in known if re.sub(r"[\W_]", "", one) == re.sub(r"[\W_]", "", name)), name)


def _measure(table: Table, factors: Mapping[str, float]) -> list[float | None]:
    column = next((column for column in factors if column in table.columns), None)
    # Airdata fills the columns that a plan does not cover with an advertisement.
    if column is None or any("subscription" in (text or "").casefold() for text in table.texts(column)[:1]):
        return [None] * len(table.rows)
    numbers = table.numbers(column, whole=column in _ELAPSED)
    return [None if number is None else round(number * factors[column], 6) for number in numbers]


def _coordinate(table: Table, name: str) -> list[float | None]:
    column = next((column for column in (name, f"osd.{name}") if column in table.columns), None)
    return table.numbers(column, secret=True) if column else [None] * len(table.rows)


def _recording(table: Table) -> list[bool]:
    column = next((column for column in _RECORDING if column in table.columns), None)
    texts = table.texts(column) if column else [None] * len(table.rows)
    return [(text or "").casefold() in _YES for text in texts]


def _times(table: Table, clocks: list[list[datetime]], unread: list[int]) -> list[float | None]:
    """Seconds since the first row."""
    times = _measure(table, _ELAPSED)
    if all(time is None for time in times):
        times = [readings[0].replace(tzinfo=UTC).timestamp() if readings else None for readings in clocks]
        # The flying time stands still on the ground, so it serves only if a spreadsheet has spoilt the clock.
        is_spoilt = None in times or len(set(times)) < len(times) / 2
        if is_spoilt and any(fly_times := _measure(table, _FLY_TIME)):
            times = fly_times
        elif unread:
            table.refuse(unread[0], _NO_CLOCK)
    first = next((time for time in times if time is not None), None)
    if first is None:
        if table.rows:
            raise InputError(f"{table.path} has no time column: expected time(millisecond) or CUSTOM.updateTime.")
        return []
    return [None if time is None else round(time - first, 3) for time in times]


def _clocks(table: Table) -> tuple[list[list[datetime]], list[int]]:
    """Every instant that each row's clock could mean, and the rows whose clock cannot be read."""
    column = next((column for column in _CLOCKS if column in table.columns), None)
    if column is None:
        return [[] for _ in table.rows], []
    texts = table.texts(column)
    if _DATE in table.columns:
        texts = [date and time and f"{date} {time}" for date, time in zip(table.texts(_DATE), texts, strict=True)]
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
    except (ValueError, OverflowError):
        return ()
