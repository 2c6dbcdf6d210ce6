"""Camera paths: level flights, and climbs from the street."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from vantage.geometry import Camera
from vantage.synthetic.lighting import Light
from vantage.synthetic.plan import POSES
from vantage.synthetic.rendering import Rendering, render_frame
from vantage.synthetic.town import BLOCKS, Town
from vantage.synthetic.traffic import Traffic

ALTITUDES_M = {"low": (20, 27), "medium": (32, 41), "high": (48, 60)}
PITCHES_DEG = {"front": (-42, -32), "side": (-65, -52), "bird": (-88, -77)}

_FLIGHT_FIELDS_DEG, _CLIMB_FIELD_DEG = (36, 54), 70
_CLIMB_HEIGHTS_M, _CLIMB_PITCH_DEG = (2, 30), -85
_CLIMB_ADVANCE = 0.5  # metres along the road for each metre of height
_CLIMB_S = 2.0  # how far the traffic moves on during a climb
_CLEARANCE_M = 7
_TURN_S, _LANES_APART_M = 1.4, 4.0


@dataclass(frozen=True)
class Shot:
    """A camera's path through one town, under one light.

    Attributes:
        conditions: each frame's, as in conditions.csv.
        absent: ids of actors that are left out.
    """

    town: Town
    traffic: Traffic
    light: Light
    cameras: Sequence[Camera]
    times_s: Sequence[float]
    conditions: Sequence[dict[str, Any]]
    noise_seed: int
    absent: Sequence[int] = ()

    def frames(self) -> Iterator[Rendering]:
        rng = np.random.default_rng(self.noise_seed)
        for camera, time in zip(self.cameras, self.times_s, strict=True):
            actors = self.traffic.at(time)
            yield render_frame(self.town, actors[~np.isin(actors.ids, self.absent)], camera, self.light, rng)


def flight(
    town: Town,
    traffic: Traffic,
    rng: np.random.Generator,
    levels: tuple[str, str, str],
    times_s: Sequence[float],
    size: tuple[int, int],
    hfov_deg: float | None = None,
    comes_back: bool = False,
    altitude_m: float | None = None,
) -> Shot:
    """Follow a road at one (altitude, view, light), turning slowly, with the sway of a real aircraft.

    Args:
        comes_back: fly straight along it instead, slow down halfway, turn round, and return a little to the side.
        altitude_m: in place of the level's.
    """
    altitude, pitch = round(rng.uniform(*ALTITUDES_M[levels[0]]), 1), round(rng.uniform(*PITCHES_DEG[levels[1]]), 1)
    altitude, axis = altitude_m or altitude, int(rng.integers(2))
    road, reach = rng.choice(town.roads[1 - axis, 1:-1]) + rng.uniform(-4, 4), town.roads[axis, -2]
    start, speed = rng.uniform(0, 2 * math.pi), rng.uniform(7, 12)
    heading, turning = axis * math.pi / 2 + math.pi * rng.integers(2) + rng.normal(0, 0.6), rng.normal(0, 0.05)
    rates, phases = rng.uniform(2, 5, (2, 3)), rng.uniform(0, 2 * math.pi, (2, 3))
    # From a generator of its own, so that stating the lens changes nothing else.
    hfov_deg = hfov_deg or round(rng.spawn(1)[0].uniform(*_FLIGHT_FIELDS_DEG), 1)
    cameras = []
    for time in times_s:
        yaw_deg, nod_deg = np.sin(rates * time + phases).mean(axis=1) * (3, 1.5)
        target = np.roll([reach * math.sin(start + speed * time / reach), road], axis)
        course, back = heading + turning * time, altitude / math.tan(math.radians(-pitch))
        position = (target[0] - back * math.cos(course), target[1] - back * math.sin(course), altitude)
        if comes_back:
            since, half = time - times_s[-1] / 2, times_s[-1] / 2
            along = reach / 3 * math.sin(start) + speed * (half / 2 - math.hypot(since, _TURN_S))
            turned = math.tanh(since / _TURN_S) / 2
            east, north = np.roll([along, road + turned * _LANES_APART_M], axis)
            position = east, north, altitude
            course = (axis + 1 + 2 * turned) * math.pi / 2 + turning
        cameras.append(_camera(position, course + math.radians(yaw_deg), pitch + nod_deg, hfov_deg, size))
    conditions = [_conditions(camera, levels[2]) for camera in cameras]
    return Shot(town, traffic, Light.random(levels[2], rng), cameras, times_s, conditions, int(rng.integers(1 << 32)))


def climb(
    town: Town, rng: np.random.Generator, light: str, frames: int, size: tuple[int, int], hfov_deg: float | None = None
) -> Shot:
    """Rise along a road while tilting down. `pose` runs from 0 to 19 however many frames there are."""
    traffic, axis = Traffic(town, rng), int(rng.integers(2))
    along = rng.uniform(town.roads[axis, 1], town.roads[axis, BLOCKS - 1])
    x, y = np.roll([along, rng.choice(town.roads[1 - axis, 1:-1]) + rng.uniform(-2, 2)], axis)
    course, shares = axis * math.pi / 2 + math.pi * rng.integers(2), np.linspace(0, 1, frames)
    heading, cameras = course + rng.uniform(-0.6, 0.6), []
    for share, height in zip(shares.tolist(), np.geomspace(*_CLIMB_HEIGHTS_M, frames).tolist(), strict=True):
        ahead = _CLIMB_ADVANCE * (height - _CLIMB_HEIGHTS_M[0])
        position = (x + ahead * math.cos(course), y + ahead * math.sin(course), height)
        cameras.append(_camera(position, heading, _CLIMB_PITCH_DEG * share, hfov_deg or _CLIMB_FIELD_DEG, size))
    conditions = [
        {"pose": round(share * (POSES - 1), 3)} | _conditions(camera, light)
        for share, camera in zip(shares.tolist(), cameras, strict=True)
    ]
    early = (traffic.at(time) for time in (0, _CLIMB_S / 4))
    in_the_way = [
        id_
        for actors in early
        for id_ in actors.ids[actors.driving & (np.hypot(*(actors.positions[:, :2] - (x, y)).T) < _CLEARANCE_M)]
    ]
    lighting, seed = Light.random(light, rng), int(rng.integers(1 << 32))
    return Shot(town, traffic, lighting, cameras, (shares * _CLIMB_S).tolist(), conditions, seed, in_the_way)


def _camera(
    position: Sequence[float], heading: float, pitch_deg: float, hfov_deg: float, size: tuple[int, int]
) -> Camera:
    """`heading` is in radians, anticlockwise from east."""
    east, north, height = position
    return Camera(size, hfov_deg, height, pitch_deg, 0, (270 - math.degrees(heading)) % 360 - 180, east, north)


def _conditions(camera: Camera, light: str) -> dict[str, Any]:
    pose = {"altitude_m": round(camera.height_m, 2), "pitch_deg": round(camera.pitch_deg, 1) + 0.0}
    return pose | {"light": light, "hfov_deg": camera.hfov_deg}
