"""DJI's subtitle logs. Each cue is read on its own, because joined files change dialect midway."""

import re
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

import srt

from vantage.errors import InputError
from vantage.files import read_text
from vantage.telemetry.samples import FOOT_M, SEA_LEVEL_ONLY, Heights, Log, Sample
from vantage.telemetry.sun import light_at

_NUMBER = r"([-+]?\d+(?:\.\d+)?)"
_VALUE = rf"{_NUMBER}(?![\d.])"


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE | re.ASCII)


_HEIGHT = _pattern(
    rf"(?:\b(?:rel_alt|barometer|hb)\s*[:=(]\s*|(?<![\w.])H[ :=]\s*(?=[-+\d.]+\s*(?:m|ft)\b)){_VALUE}\s*(ft)?"
)
_ABOVE_SEA = _pattern(rf"\babs_alt\s*:\s*{_VALUE}")
_ALTITUDE = _pattern(rf"\baltitude\s*:\s*{_VALUE}")
_PITCH = _pattern(rf"\b(?:gb_pitch\s*:|G\.PRY\s*\()\s*{_VALUE}")
_LATITUDE = _pattern(rf"\blatitude\s*:\s*{_VALUE}")
_LONGITUDE = _pattern(rf"\blongt?itude\s*:\s*{_VALUE}")
_GPS = _pattern(rf"\b(?:GPS|RTK)\s*\(\s*{_NUMBER}\s*,\s*{_NUMBER}\s*(?:,[^)M]*(M)?\s*)?\)")
_CLOCK = _pattern(r"\b(\d{4})[-./](\d\d?)[-./](\d\d?)[ T]+(\d\d?):(\d\d?):(\d\d?)")
_ZOOMS = (_pattern(rf"\bfocal_len\s*:\s*{_VALUE}"), _pattern(rf"\bdzoom(?:_ratio\s*:)?\s*{_VALUE}"))
_TIMING = re.compile(r"^.*-->.*$", re.MULTILINE)
_IS_DJI = _pattern(r"\b(?:iso|shutter|framecnt|srtcnt|gps|latitude)\b")


def read_srt(path: Path, heights: Heights) -> Log:
    text = read_text(path).replace("\0", "").replace("\ufeff", "")
    try:  # A crash can cut the last cue anywhere, even inside its times.
        cues = [cue for cue in srt.parse(text + "\n", ignore_errors=True) if cue.content.strip()]
    except (OverflowError, ValueError):
        raise InputError(f"{path}: a cue's number or time has too many digits.") from None
    contents = [(cue.start.total_seconds(), cue.content + "\n") for cue in cues]
    if text.strip() and not any(_IS_DJI.search(content) or _HEIGHT.search(content) for _, content in contents):
        raise InputError(f"{path} is not a DJI subtitle log.")
    notes = []
    if len(contents) > 1 and not text.endswith("\n") and _looks_cut(contents[-1][1], contents[-2][1]):
        contents.pop()
        notes.append("its last cue is cut off, and is left out")
    elif lost := max(0, len(_TIMING.findall(text)) - len(cues)):
        notes.append(f"{lost} of its cues are empty or damaged, and are left out")
    log = from_cues(path, contents, heights)
    log.warnings.extend(notes)
    return log


def from_cues(path: Path, cues: Iterable[tuple[float, str]], heights: Heights) -> Log:
    """From each cue's start in seconds and its text."""
    log = Log(path, [])
    zooms: set[tuple[re.Pattern[str], float]] = set()
    lacks_height = False
    for start, text in cues:
        relative, bare, above_sea = None, _number(_ALTITUDE, text), _number(_ABOVE_SEA, text)
        if match := _HEIGHT.search(text):
            relative = float(match[1]) * (FOOT_M if match[2] else 1)
        elif heights.altitude_is_relative:
            relative = bare
        position = _position(text)
        if above_sea is None and position != (0, 0):  # without a fix, a bare altitude is a placeholder
            above_sea = bare
        altitude = heights.above_takeoff(relative, above_sea)
        lacks_height |= altitude is None and above_sea is not None
        log.samples.append(Sample(start, altitude, _number(_PITCH, text), light_at(_clock(text), *position)))
        zooms.update((kind, zoom) for kind in _ZOOMS if (zoom := _number(kind, text)) is not None)
    if lacks_height:
        log.warnings.append(f"{SEA_LEVEL_ONLY}, or --altitude-is-relative if this aircraft logs it so")
    if len(zooms) > len({kind for kind, _ in zooms}):
        log.warnings.append("the zoom changes, so objects' sizes do not follow from altitude_m alone")
    return log


def _looks_cut(last: str, previous: str) -> bool:
    """Cues of one dialect differ only in their numbers, so a cut one is the start of its neighbour's shape."""
    ours, theirs = (re.sub(r"[-+]?\d+", "0", text).strip() for text in (last, previous))
    return ours != theirs and theirs.startswith(ours.rstrip("+-"))


def _number(pattern: re.Pattern[str], text: str) -> float | None:
    return float(match[1]) if (match := pattern.search(text)) else None


def _position(text: str) -> tuple[float | None, float | None]:
    """(latitude, longitude). `GPS(...)` has the longitude first, except on a Matrice, which ends it in metres."""
    if not (match := _GPS.search(text)):
        return _number(_LATITUDE, text), _number(_LONGITUDE, text)
    first, second = float(match[1]), float(match[2])
    latitude, longitude = (first, second) if match[3] else (second, first)
    return (longitude, latitude) if abs(latitude) > 90 else (latitude, longitude)


def _clock(text: str) -> list[datetime]:
    if not (match := _CLOCK.search(text)):
        return []
    year, month, day, hour, minute, second = map(int, match.groups())
    try:
        return [datetime(year, month, day, hour, minute, second)]
    except ValueError:
        return []
