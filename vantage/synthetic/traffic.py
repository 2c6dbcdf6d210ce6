"""Who is where at each moment. Everyone circles one block, so no two vehicles cross."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from vantage.synthetic.actors import MODELS_PER_CLASS
from vantage.synthetic.town import KERB_M, ROAD_M, Town

USUAL_MIX = (0.52, 0.2, 0.15, 0.13)  # cars, vans, trucks, buses
_GAP_M = 14
_PEOPLE_PER_BLOCK = 22


@dataclass(frozen=True)
class Actors:
    """One row an actor. `ids` stay the same over time; `positions` are (N, 3), and `headings` radians from x."""

    ids: NDArray[np.int64]
    models: NDArray[np.int64]
    positions: NDArray[np.float64]
    headings: NDArray[np.float64]
    driving: NDArray[np.bool_]
    speeds: NDArray[np.float64]

    def __getitem__(self, rows: NDArray[np.bool_] | NDArray[np.intp]) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    def __len__(self) -> int:
        return len(self.ids)

    def rotations(self) -> NDArray[np.float64]:
        """(N, 3, 3): a row vector of a model, times this, is in the town's axes."""
        cos, sin, zero = np.cos(self.headings), np.sin(self.headings), np.zeros(len(self))
        return np.array([[cos, sin, zero], [-sin, cos, zero], [zero, zero, zero + 1]]).transpose(2, 0, 1)


class Traffic:
    """Vehicles that drive on the right, people on the pavements, and parked cars and vans.

    Args:
        mix: the shares of cars, vans, trucks and buses on the roads.
        crowding: multiplies the number of people.
    """

    def __init__(
        self, town: Town, rng: np.random.Generator, mix: Sequence[float] = USUAL_MIX, crowding: float = 1
    ) -> None:
        loops = []  # class, centre, half size, corner radius, share of the way round at time 0, speed
        for block in town.blocks:
            lane, speed = np.divide(block.size, 2) + ROAD_M / 4, -rng.uniform(4, 9)
            places = int(4 * lane.sum() / (_GAP_M + 4))
            for place in np.flatnonzero(rng.random(places) < 0.6):
                start = (place + rng.uniform(0, 4 / (_GAP_M + 4))) / places
                loops.append((1 + rng.choice(len(mix), p=mix), *block.centre, *lane, 5, start, speed))
            for _ in range(rng.poisson(_PEOPLE_PER_BLOCK * crowding)):
                path, pace = np.divide(block.size, 2) - rng.uniform(1.5, 3), rng.uniform(0.8, 1.7) * rng.choice([-1, 1])
                loops.append((0, *block.centre, *path, 1, rng.random(), pace))
        self._loops = np.array(loops)
        self._parked = np.reshape(town.bays, (-1, 3))[rng.random(len(town.bays)) < 0.55]
        self._parked[:, 2] += math.pi * rng.integers(2, size=len(self._parked)) + rng.normal(0, 0.03, len(self._parked))
        parked = 1 + (rng.random(len(self._parked)) < mix[1] / (mix[0] + mix[1]))
        self._classes = np.concatenate([self._loops[:, 0].astype(np.int64), parked])
        self._models = self._classes * MODELS_PER_CLASS + rng.integers(MODELS_PER_CLASS, size=len(self._classes))

    def at(self, time_s: float) -> Actors:
        _, x, y, half_x, half_y, radius, start, speed = self._loops.T
        # Anticlockwise from the south-west corner: a straight and then a quarter turn, four times.
        legs = np.array([half_x, half_y, half_x, half_y]) * 2 - 2 * radius + radius * math.pi / 2
        ends, rows = legs.cumsum(axis=0), np.arange(len(x))
        travelled = (start * ends[-1] + speed * time_s) % ends[-1]
        side = (travelled >= ends[:-1]).sum(axis=0)
        past_straight = travelled - ends[side, rows] + radius * math.pi / 2
        ahead, aside = np.where(side % 2, (half_y, half_x), (half_x, half_y)) - radius
        turned = past_straight.clip(0) / radius
        local = ahead + past_straight.clip(max=0) - 1j * aside - 1j * radius * np.exp(1j * turned)
        spots = x + 1j * y + local * 1j**side
        headings = side * math.pi / 2 + turned + math.pi * (speed < 0)
        moving = np.column_stack([spots.real, spots.imag, headings])
        ids = np.arange(len(self._models))
        driving = (ids < len(moving)) & (self._classes > 0)
        x, y, headings = np.concatenate([moving, self._parked]).T
        speeds = np.pad(np.abs(speed), (0, len(self._parked)))
        return Actors(ids, self._models, np.column_stack([x, y, KERB_M * ~driving]), headings, driving, speeds)
