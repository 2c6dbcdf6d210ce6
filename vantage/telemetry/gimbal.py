"""A gimbal's angles, as loggers write them."""

import math
from collections.abc import Sequence
from dataclasses import replace

from vantage.telemetry.samples import ANGLE_LIMITS, Log, Sample

_NEARLY_DOWN_DEG = -80
_UPSIDE_DOWN_DEG = 170
_STRAIGHT_DOWN_WITHIN_DEG = 1
ALL_ZERO = "its gimbal angles are all zero, as some cameras write in place of none. State --set pitch_deg=DEGREES"


def wrap(degrees: float) -> float:
    """The same direction, above -180 and up to 180."""
    return round(180 - (180 - degrees) % 360, 6)


def are_angles(pitch_yaw_roll: Sequence[float]) -> bool:
    return all(abs(angle) < limit for angle, limit in zip(pitch_yaw_roll, ANGLE_LIMITS.values(), strict=True))


def with_least_roll(pitch: float, yaw: float, roll: float) -> tuple[float, float, float]:
    """Angles that come from a quaternion stop at a pitch of -90, and near it split the heading between yaw and roll."""
    if pitch < -45 and abs(roll) > 90:  # past straight down
        pitch, yaw, roll = -180 - pitch, yaw + 180, wrap(roll + 180)
    if abs(pitch + 90) < _STRAIGHT_DOWN_WITHIN_DEG:
        return -90 + (pitch + 90) * math.cos(math.radians(roll)), yaw + roll, 0.0
    return pitch, yaw, roll


def tidy_angles(log: Log) -> None:
    """Drop angles that are placeholders, and give each direction one spelling."""
    if _are_placeholders(log.samples):
        log.samples[:] = [replace(one, pitch_deg=None, yaw_deg=None, roll_deg=None) for one in log.samples]
        log.warnings.append(ALL_ZERO)
    log.samples[:] = map(_tidy, log.samples)


def _are_placeholders(samples: Sequence[Sample]) -> bool:
    """A level camera that never turns from due north. A pitch of zero alone is a level camera."""
    has_both = any(one.pitch_deg == one.yaw_deg == 0 for one in samples)
    return has_both and not any(one.pitch_deg or one.yaw_deg or one.roll_deg for one in samples)


def _tidy(sample: Sample) -> Sample:
    pitch, yaw, roll = sample.pitch_deg, sample.yaw_deg, sample.roll_deg
    # Looking down, yaw and roll turn about one axis, and DJI may put half a turn into both.
    if pitch is not None and roll is not None and pitch < _NEARLY_DOWN_DEG and abs(wrap(roll)) > _UPSIDE_DOWN_DEG:
        yaw, roll = None if yaw is None else yaw + 180, roll + 180
    return replace(sample, yaw_deg=yaw and wrap(yaw), roll_deg=roll and wrap(roll))
