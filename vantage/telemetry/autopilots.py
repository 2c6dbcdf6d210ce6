"""An autopilot logs each quantity at its own rate. This brings them together into one sample a moment."""

import bisect
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from operator import itemgetter
from pathlib import Path

from scipy.ndimage import median_filter

from vantage.errors import InputError
from vantage.telemetry.gimbal import are_angles, tidy_angles, with_least_roll, wrap
from vantage.telemetry.records import Faults
from vantage.telemetry.samples import SEA_LEVEL_ONLY, Heights, Log, Sample, fix
from vantage.telemetry.sun import light_at
from vantage.telemetry.timeline import MAX_GAP_S, Timeline

type Series[T] = list[tuple[float, T]]

VIDEO_COMMANDS = {2500: True, 2501: False}  # MAV_CMD_VIDEO_START_CAPTURE and MAV_CMD_VIDEO_STOP_CAPTURE
_YAW_LOCK, _YAW_IN_VEHICLE_FRAME, _YAW_IN_EARTH_FRAME = 16, 32, 64  # GIMBAL_DEVICE_FLAGS
_LAST_UNIX_S = 2**33  # past any real clock, and within what datetime can hold


@dataclass
class Readings:
    """Each series is of (seconds on the log's one clock, value), in metres and degrees. NaN is unknown.

    Attributes:
        places: latitude, longitude, height above take-off, and height above sea level.
        gimbal: pitch, yaw, roll, and whether that yaw is from north and not from the airframe's heading.
        headings: the airframe's.
        clocks: Unix time, or 0 while it is not known.
        lenses: the horizontal field of view, from then on.
        recording: whether the camera records, from then on.
    """

    places: Series[tuple[float, float, float, float]] = field(default_factory=list)
    gimbal: Series[tuple[float, float, float, bool]] = field(default_factory=list)
    headings: Series[float] = field(default_factory=list)
    clocks: Series[float] = field(default_factory=list)
    lenses: Series[float] = field(default_factory=list)
    recording: Series[bool] = field(default_factory=list)
    faults: Faults = field(default_factory=Faults)


def euler_angles(quaternion: Sequence[float]) -> tuple[float, float, float]:
    """Pitch, yaw and roll from (w, x, y, z); NaN if that is no rotation."""
    w, x, y, z = quaternion
    if not 0.9 < math.hypot(w, x, y, z) < 1.1:
        return math.nan, math.nan, math.nan
    # By half sums and differences, since the usual formulas lose the heading when the camera looks straight down.
    added, subtracted = math.atan2(z + x, w - y), math.atan2(z - x, w + y)
    pitch = 2 * math.atan2(math.hypot(w + y, z - x), math.hypot(w - y, z + x)) - math.pi / 2
    return math.degrees(pitch), wrap(math.degrees(added + subtracted)), wrap(math.degrees(added - subtracted))


def device_attitude(quaternion: Sequence[float], flags: int) -> tuple[float, float, float, bool]:
    """MAVLink's GIMBAL_DEVICE_ATTITUDE_STATUS. The lock tells the yaw's frame only if no flag does."""
    is_from_north = not flags & _YAW_IN_VEHICLE_FRAME and bool(flags & (_YAW_IN_EARTH_FRAME | _YAW_LOCK))
    return *euler_angles(quaternion), is_from_north


def join_readings(path: Path, readings: Readings, heights: Heights, gimbal_source: str) -> Log:
    """A sample at each position, or else each attitude of the gimbal; and where a recording starts or stops.

    Args:
        gimbal_source: the message that would have held the angles, for the warning.
    """
    places = [
        Sample(time, heights.from_readings(relative, above_sea), position=fix(latitude, longitude))
        for time, (latitude, longitude, relative, above_sea) in _in_order(readings.places)
    ]
    attitudes = _attitudes(readings)
    if not (times := [one.time_s or 0 for one in places or attitudes]):
        raise InputError(f"{path} holds no position and no gimbal angles that can be read.")
    switches, lenses = sorted(readings.recording, key=itemgetter(0)), sorted(readings.lenses, key=itemgetter(0))
    offsets = [unix - time for time, unix in readings.clocks if unix > 0]
    offset = statistics.median_low(offsets) if offsets else math.nan

    log = Log(path, [], whole_flight=True, is_cut_off=readings.faults.is_cut_off)
    flown, aimed = Timeline.of(places), Timeline.of(attitudes)
    for time in sorted({*times, *(time for time, _ in switches if times[0] < time < times[-1])}):
        place, hfov = flown.at(time), latest(lenses, time, math.nan)
        clocks = [datetime.fromtimestamp(time + offset, UTC)] if 0 < time + offset < _LAST_UNIX_S else []
        sample = replace(
            aimed.at(time),
            time_s=round(time - times[0], 3),
            altitude_m=place.altitude_m,
            light=light_at(clocks, place.position),
            recording=latest(switches, time, False),
            hfov_deg=round(hfov, 3) if 0.1 <= hfov <= 175 else None,
            position=place.position,
        )
        log.samples.append(sample)
    tidy_angles(log)
    log.warnings.extend(_warnings(readings, log, gimbal_source if not attitudes else None))
    return log


def latest[T](series: Series[T], time: float, default: T) -> T:
    """The value that holds at that time, in a sorted series."""
    count = bisect.bisect_right(series, time, key=itemgetter(0))
    return series[count - 1][1] if count else default


def _in_order[T](series: Series[T]) -> Series[T]:
    """Without the readings whose time is far from their neighbours'. No checksum covers the times."""
    usual = median_filter([time for time, _ in series], size=5, mode="mirror").tolist() if series else []
    kept = (one for one, time in zip(series, usual, strict=True) if abs(one[0] - time) <= 2 * MAX_GAP_S)
    return sorted(kept, key=itemgetter(0))


def _attitudes(readings: Readings) -> list[Sample]:
    airframe = Timeline.of([Sample(time, yaw_deg=yaw) for time, yaw in _in_order(readings.headings) if abs(yaw) <= 360])
    attitudes = []
    for time, (*angles, is_from_north) in _in_order(readings.gimbal):
        if are_angles(angles):
            pitch, yaw, roll = (round(angle, 3) + 0.0 for angle in with_least_roll(*angles))
            heading = 0 if is_from_north else airframe.at(time).yaw_deg
            absolute = None if heading is None else round(wrap(yaw + heading), 3)
            attitudes.append(Sample(time, pitch_deg=pitch, yaw_deg=absolute, roll_deg=roll))
    return attitudes


def _warnings(readings: Readings, log: Log, missing: str | None) -> list[str]:
    said = {
        "parts of it are damaged, and are left out": readings.faults.is_damaged,
        "its last record is cut off, as is usual when the power goes": readings.faults.is_cut_off,
        SEA_LEVEL_ONLY: readings.places and all(sample.altitude_m is None for sample in log.samples),
        f"it has no gimbal angles ({missing}). State --set pitch_deg=DEGREES": missing,
    }
    return [warning for warning, applies in said.items() if applies]
