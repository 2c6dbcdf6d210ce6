"""DJI's subtitle logs. Each cue is read on its own, because joined files change dialect midway."""

import logging
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

import srt

from vantage.errors import InputError
from vantage.files import read_text
from vantage.telemetry.gimbal import tidy_angles
from vantage.telemetry.lens import VIDEO_SHAPE, field_of_view, film_width_mm
from vantage.telemetry.samples import ANGLE_LIMITS, FOOT_M, NO_VALUE, SEA_LEVEL_ONLY, Heights, Log, Sample, fix
from vantage.telemetry.sun import light_at

logging.getLogger("srt").addFilter(lambda _: False)  # it quotes whatever it cannot parse, positions included

_NUMBER = r"([-+]?\d+(?:\.\d+)?)"
_WORD = r"\s*((?:[^\s,;()\[\]<]|(?<=\d),(?=\d))*(?: ?(?:m|ft)\b)?)"
_ITEM = r"\s*([^,()\n]*)(?=[,)])"
_JOINT_S = 3


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE | re.ASCII)


# Each finds the text in a value's place, number or not, so that one which cannot be read is noticed.
_FIELDS = {
    "height": _pattern(rf"(?:\b(?:rel_alt|barometer|hb)\s*[:=(]|(?<![\w./])H[ :=](?=\s*[^\s,]+ ?(?:m|ft)\b)){_WORD}"),
    "abs_alt": _pattern(rf"\babs_alt\s*:{_WORD}"),
    "altitude": _pattern(rf"\baltitude\s*:{_WORD}"),
    "pitch": _pattern(rf"\bgb_pitch\s*:{_WORD}|\bG\.PRY\s*\({_ITEM}"),
    "roll": _pattern(rf"\bgb_roll\s*:{_WORD}|\bG\.PRY\s*\([^,)]*,{_ITEM}"),
    "yaw": _pattern(rf"\bgb_yaw\s*:{_WORD}|\bG\.PRY\s*\([^,)]*,[^,)]*,{_ITEM}"),
    "focal_len": _pattern(rf"\bfocal_len\s*:{_WORD}"),
    "zoom": _pattern(rf"\bdzoom(?:_ratio)?\b\s*:?{_WORD}"),
    "latitude": _pattern(rf"\blatitude\s*:{_WORD}"),
    "longitude": _pattern(rf"\blongt?itude\s*:{_WORD}"),
}
_VALUE = _pattern(r"([-+]?\d+([.,]\d+)?) ?(ft|m|mm|x|°|)")
_FIXED_POINT = {"focal_len": (100, 10), "zoom": (1000, 10_000)}  # whole numbers from the first up are over the second
_GPS = _pattern(rf"\b(?:GPS|RTK)\s*\(\s*{_NUMBER}\s*,\s*{_NUMBER}\s*(?:,[^)M]*(M)?\s*)?\)")
_CLOCK = _pattern(r"\b(\d{4})[-./](\d\d?)[-./](\d\d?)[ T]+(\d\d?):(\d\d?):(\d\d?)(?:[.,:](\d{1,6}))?")
_CUE_STARTS = (re.compile(r"^.*-->", re.MULTILINE), re.compile(r"^ *\d+ *$", re.MULTILINE))
_IS_DJI = _pattern(r"\b(?:iso|shutter|framecnt|srtcnt|gps|latitude)\b")


@dataclass(frozen=True, slots=True)
class Cue:
    start_s: float
    text: str


def read_srt(path: Path, heights: Heights) -> Log:
    stored = read_text(path)
    text = stored.replace("\0", "").replace("\ufeff", "").replace("\xa0", " ")
    cues = _timed_cues(path, text) or _clocked_cues(text)
    if text.strip() and not _are_logged(cues):
        cause = "has neither cue times nor a clock" if _IS_DJI.search(text) else "is not a DJI subtitle log"
        raise InputError(f"{path} {cause}.")
    # A crash can cut the last cue anywhere, even inside its times, and may leave zeros after it.
    is_short = len(cues) > 1 and _looks_cut(cues[-1].text, cues[-2].text)
    is_whole = not cues or (stored.rstrip(" \t").endswith("\n") and text.strip().endswith(cues[-1].text.strip()))
    notes = []
    if is_short and not text.endswith("\n"):
        cues.pop()
        notes.append("its last cue is cut off, and is left out")
    elif (lost := max(len(start.findall(text)) for start in _CUE_STARTS) - len(cues)) > 0:
        notes.append(f"{lost} of its cues are empty or damaged, and are left out")
    log = from_cues(path, cues, heights, text)
    log.warnings.extend(notes)
    return replace(log, is_cut_off=is_short or not is_whole)


def from_cues(path: Path, cues: Sequence[Cue], heights: Heights, source: str = "") -> Log:
    """Without samples if they are a film's subtitles. `source` is their file's text, for the lines in messages."""
    log, lacks_height, began = Log(path, []), False, None
    unread: dict[str, list[Cue]] = {}
    for index, cue in enumerate(cues if _are_logged(cues) else ()):
        values, clock = _values(cue, unread), _clock(cue.text)
        relative = values.get("height", values.get("altitude") if heights.altitude_is_relative else None)
        position = _position(cue.text) or (values.get("latitude"), values.get("longitude"))
        # Without a fix, a bare altitude is a placeholder.
        above_sea = values.get("abs_alt", None if position == (0, 0) else values.get("altitude"))
        altitude = heights.above_takeoff(relative, above_sea)
        lacks_height |= altitude is None and above_sea is not None
        focal, zoom = values.get("focal_len"), values.get("zoom") or None
        hfov = field_of_view(film_width_mm(VIDEO_SHAPE), focal * (zoom or 1)) if focal else None
        pitch, yaw, roll = map(values.get, ANGLE_LIMITS)
        light = light_at([clock] if clock else [], place := fix(*position))
        log.samples.append(Sample(cue.start_s, altitude, pitch, light, False, hfov, yaw, roll, zoom, place))
        earlier, began = began, clock and (clock - datetime.min).total_seconds() - cue.start_s
        if earlier and began and abs(began - earlier) > _JOINT_S:
            log.joints.add(index)
    tidy_angles(log)
    if lacks_height:
        log.warnings.append(f"{SEA_LEVEL_ONLY}, or --altitude-is-relative if this aircraft logs it so")
    for name, (first, *others) in unread.items():
        above = source[: source.find(first.text.strip())]
        where = f"line {above.count('\n') + 1}" if source else f"at {first.start_s:g} s"
        log.warnings.append(
            f"{where}: the cue's {name} is no possible number, so it is unknown in {1 + len(others)} cues"
        )
    return log


def _timed_cues(path: Path, text: str) -> list[Cue]:
    try:
        parsed = list(srt.parse(text + "\n", ignore_errors=True))
    except OverflowError, ValueError:
        raise InputError(f"{path}: a cue's number or time has too many digits.") from None
    # A cue whose times are damaged is taken for more of the one before it.
    contents = ((cue, _CUE_STARTS[1].split(cue.content)[0]) for cue in parsed)
    return [Cue(cue.start.total_seconds(), content + "\n") for cue, content in contents if content.strip()]


def _clocked_cues(text: str) -> list[Cue]:
    """Some aircraft write no cue times, but the camera's clock is in each cue."""
    blocks = (_CUE_STARTS[1].sub("", block).strip() for block in re.split(r"\n\s*\n", text))
    clocked = [(clock, block) for block in blocks if (clock := _clock(block))]
    return [Cue((clock - clocked[0][0]).total_seconds(), block + "\n") for clock, block in clocked]


def _are_logged(cues: Sequence[Cue]) -> bool:
    return any(_IS_DJI.search(cue.text) or _FIELDS["height"].search(cue.text) for cue in cues)


def _values(cue: Cue, unread: dict[str, list[Cue]]) -> dict[str, float]:
    """The fields that the cue has, in metres, degrees and millimetres. It joins `unread` for each that it spoils."""
    values = {}
    for name, pattern in _FIELDS.items():
        if not (match := pattern.search(cue.text)) or NO_VALUE.fullmatch(text := match[match.lastindex or 0].strip()):
            continue
        value = math.nan
        if parts := _VALUE.fullmatch(text):
            value = float(parts[1].replace(",", ".")) * (FOOT_M if parts[3].lower() == "ft" else 1)
            least, unit = _FIXED_POINT.get(name, (math.inf, 1))
            value = value / unit if value >= least and not parts[2] else value
        if abs(value) < ANGLE_LIMITS.get(name, math.inf) and not (name in _FIXED_POINT and value < 0):
            values[name] = value
        else:
            unread.setdefault(name, []).append(cue)
    return values


def _looks_cut(last: str, previous: str) -> bool:
    """Cues of one dialect differ only in their numbers, so a cut one is the start of its neighbour's shape."""
    ours, theirs = (re.sub(r"[-+]?\d+", "0", text).strip() for text in (last, previous))
    return ours != theirs and theirs.startswith(ours.rstrip("+-"))


def _position(text: str) -> tuple[float, float] | None:
    """(latitude, longitude). `GPS(...)` has the longitude first, except on a Matrice, which ends it in metres."""
    if not (match := _GPS.search(text)):
        return None
    first, second = float(match[1]), float(match[2])
    latitude, longitude = (first, second) if match[3] else (second, first)
    return (longitude, latitude) if abs(latitude) > 90 else (latitude, longitude)


def _clock(text: str) -> datetime | None:
    if not (match := _CLOCK.search(text)):
        return None
    year, month, day, hour, minute, second = map(int, match.groups()[:6])
    try:
        return datetime(year, month, day, hour, minute, second) + timedelta(seconds=float(f"0.{match[7] or 0}"))
    except ValueError:
        return None
