"""The `djmd` stream in a DJI video: a protocol buffer for each frame. Fields are where ExifTool 13.54 finds them."""

import math
import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from vantage.media.video import DamagedVideoError, read_data
from vantage.telemetry.gimbal import ALL_ZERO, are_angles, tidy_angles
from vantage.telemetry.protobuf import Message
from vantage.telemetry.samples import SEA_LEVEL_ONLY, Heights, Log, Sample, fix
from vantage.telemetry.sun import light_at
from vantage.telemetry.timeline import Timeline


@dataclass(frozen=True)
class _Layout:
    """
    Attributes:
        aircraft: the frame's field that holds the position and the height.
        has_gimbal, has_height, has_zoom: whether that is known to be at the usual place.
        in_degrees: the position is, whatever its unit says.
    """

    aircraft: int = 3
    has_gimbal: bool = True
    has_height: bool = True
    has_zoom: bool = False
    in_degrees: bool = False


_LAYOUTS = {
    **dict.fromkeys(("Mini4_Pro", "Air3", "Air3s", "wm261", "wa345e"), _Layout()),  # Mavic 3 Pro, Matrice 4E
    **dict.fromkeys(("wm265e", "pm320"), _Layout(has_zoom=True)),  # Mavic 3, Matrice 30
    "Mavic4": _Layout(has_gimbal=False, in_degrees=True),
    "Mini5Pro": _Layout(has_gimbal=False, has_height=False, in_degrees=True),
    "AVATA2": _Layout(aircraft=4, has_gimbal=False),
    "dji_neo": _Layout(aircraft=4, has_gimbal=False, has_height=False),
}
_SCHEMA = re.compile(rb"dvtm_([\w-]{1,32})\.proto")  # the first packet names it
_GPS_INVALID = 1
_MAX_ZOOM = 1000


def read_djmd(video: Path, heights: Heights) -> Log:
    """Without samples if the video has no such stream."""
    log, layout, damaged = Log(video, [], is_embedded=True), None, 0
    try:
        for time, began, data in read_data(video, b"dvtm_"):
            if not layout:
                schema = found[1].decode() if (found := _SCHEMA.search(data)) else "unnamed"
                if not (layout := _LAYOUTS.get(schema)):
                    log.warnings.append(f"its djmd stream is of a kind that Vantage does not know ({schema})")
                    return log
            try:
                log.samples.append(_sample(time, began, Message(data).part(3), layout, heights))
            except ValueError, OverflowError:
                damaged += 1
    except DamagedVideoError:
        log.warnings.append("its djmd stream is cut off")
    if damaged:
        log.warnings.append(f"{damaged} packets of its djmd stream are damaged, and are left out")
    if layout and not layout.has_gimbal:
        log.warnings.append(
            "Vantage knows of no gimbal angles in this aircraft's videos. State --set pitch_deg=DEGREES"
        )
    if log.samples and all(sample.altitude_m is None for sample in log.samples):
        log.warnings.append(SEA_LEVEL_ONLY)
    tidy_angles(log)
    return log


def with_djmd_angles(subtitles: Log, video: Path) -> Log:
    """All else stays as the subtitles have it."""
    stream = read_djmd(video, Heights())
    if all(sample.pitch_deg is None for sample in stream.samples):
        return subtitles
    timeline, samples = Timeline.of(stream.samples), []
    for sample in subtitles.samples:
        aimed = timeline.at(sample.time_s or 0)
        samples.append(replace(sample, pitch_deg=aimed.pitch_deg, yaw_deg=aimed.yaw_deg, roll_deg=aimed.roll_deg))
    warnings = [one for one in subtitles.warnings if one != ALL_ZERO]
    warnings += [f"in {video.name}, {one}" for one in stream.warnings if one != SEA_LEVEL_ONLY]
    return replace(subtitles, samples=samples, warnings=warnings)


def _sample(time: float, began: datetime | None, frame: Message, layout: _Layout, heights: Heights) -> Sample:
    aircraft = frame.part(layout.aircraft)
    gps, height = aircraft.part(4), aircraft.part(5)
    coordinates = gps.part(1)
    to_degrees = float if layout.in_degrees or coordinates.number(1) else math.degrees
    position = fix(to_degrees(coordinates.number(2)), to_degrees(coordinates.number(3)))
    position = None if gps.number(3) == _GPS_INVALID else position
    has_height = layout.has_height and (1 in height or height.number(2))  # a zero is left out, but is marked as valid
    altitude = heights.from_readings(
        height.number(1) / 1000 if has_height else math.nan, gps.number(2) / 1000 if position else math.nan
    )
    clocks = [began.replace(tzinfo=began.tzinfo or UTC) + timedelta(seconds=time)] if began else []
    zoom = frame.part(2).part(6).number(1) if layout.has_zoom else 0
    sample = Sample(time, altitude, light=light_at(clocks, position), position=position)
    sample = replace(sample, zoom=round(zoom, 3)) if 1 <= zoom < _MAX_ZOOM else sample
    if not layout.has_gimbal or 3 not in (gimbal := frame.part(4)):
        return sample
    angles = gimbal.part(3)
    pitch, yaw, roll = values = [angles.number(number) / 10 for number in (1, 3, 2)]
    if not are_angles(values):
        raise ValueError
    return replace(sample, pitch_deg=pitch, yaw_deg=yaw, roll_deg=roll)
