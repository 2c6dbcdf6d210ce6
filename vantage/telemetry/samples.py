"""What every kind of log is read into."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

type Position = tuple[float, float]

POSITION_COLUMNS = ("longitude", "latitude")
_HIGHEST_M = 100_000


@dataclass(frozen=True, slots=True)
class Sample:
    """One moment of a flight. None is unknown.

    Attributes:
        time_s: since the start of the clip, or of a flight log; a photo has none.
        altitude_m: above the take-off point.
        pitch_deg: the gimbal's: 0 is level, -90 straight down.
        light: "day" or "night".
        recording: whether a flight log says that the camera was recording.
        hfov_deg: between the upright frame's left and right edges, with optical and digital zoom.
        yaw_deg: the gimbal's, clockwise from north, from -180 to 180.
        roll_deg: the gimbal's, clockwise as seen from behind it.
        zoom: the digital zoom's ratio. `hfov_deg` includes it.
        position: longitude and latitude.
    """

    time_s: float | None = None
    altitude_m: float | None = None
    pitch_deg: float | None = None
    light: str | None = None
    recording: bool = False
    hfov_deg: float | None = None
    yaw_deg: float | None = None
    roll_deg: float | None = None
    zoom: float | None = None
    position: Position | None = field(default=None, repr=False)

    def conditions(self, placed: bool = False) -> dict[str, Any]:
        """`placed` adds the position."""
        values = {"altitude_m": self.altitude_m, "pitch_deg": self.pitch_deg, "light": self.light}
        values |= {"hfov_deg": self.hfov_deg, "yaw_deg": self.yaw_deg, "roll_deg": self.roll_deg}
        values["zoom"] = self.zoom if self.hfov_deg is None and self.zoom != 1 else None
        values |= dict(zip(POSITION_COLUMNS, self.position, strict=True)) if placed and self.position else {}
        return {column: value for column, value in values.items() if value is not None}


def fix(latitude: float | None, longitude: float | None) -> Position | None:
    """None for what is no place, and for the zeros that a receiver reports before it has a fix."""
    if latitude is None or longitude is None or not (abs(latitude) <= 90 and abs(longitude) <= 180):
        return None
    return None if max(abs(latitude), abs(longitude)) < 1e-3 else (longitude, latitude)


@dataclass(frozen=True)
class Log:
    """
    Attributes:
        whole_flight: the times count from the start of a flight, not of a clip.
        warnings: what is unknown or doubtful, and what the user can do about it.
        is_cut_off: its end is missing, as after a crash, so the video may be longer.
        is_embedded: it is inside its video, so it cannot be another's.
        joints: the samples, by index, at which the camera's clock jumps.
    """

    path: Path
    samples: list[Sample]
    whole_flight: bool = False
    warnings: list[str] = field(default_factory=list)
    is_cut_off: bool = False
    is_embedded: bool = False
    joints: set[int] = field(default_factory=set)


@dataclass(frozen=True)
class Heights:
    """What the user knows about heights that a log does not give above the take-off point.

    Attributes:
        takeoff_elevation_m: the take-off point's height above sea level, by the log's own datum.
        altitude_is_relative: a subtitle's bare `[altitude: ...]` is above the take-off point.
    """

    takeoff_elevation_m: float | None = None
    altitude_is_relative: bool = False

    def above_takeoff(self, relative: float | None, above_sea: float | None) -> float | None:
        if relative is None and above_sea is not None and self.takeoff_elevation_m is not None:
            relative = above_sea - self.takeoff_elevation_m
        return None if relative is None else round(relative, 6)

    def from_readings(self, relative: float, above_sea: float) -> float | None:
        """From a binary log's floats, in which NaN is unknown and damage can give any number."""
        return self.above_takeoff(*(round(one, 3) if abs(one) < _HIGHEST_M else None for one in (relative, above_sea)))


SEA_LEVEL_ONLY = "it gives no height above the take-off point. Give --takeoff-elevation METRES to work it out"
FOOT_M = 0.3048
ANGLE_LIMITS = {"pitch": 181.0, "yaw": 361.0, "roll": 361.0}  # anything larger is in another unit, or is no angle
NO_VALUE = re.compile(r"n/?a|nan|null|none|-*", re.IGNORECASE)
