"""A town's plan: a grid of roads, and what each block between them holds."""

import itertools
import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from vantage.synthetic import colours, props
from vantage.synthetic.actors import Models
from vantage.synthetic.colours import pick
from vantage.synthetic.labels import Label
from vantage.synthetic.mesh import Builder, Span, Surface, about
from vantage.synthetic.textures import Texture, noise

BLOCKS = 5  # on each side
ROAD_M = 9.0
PAVEMENT_M = 3.5
KERB_M = 0.12
_MAP_PX, _MAP_PX_PER_M = 1024, 2.5
_WHITE = Surface(Label.ROAD, (0.86, 0.86, 0.83), Texture.ASPHALT)
_YELLOW = Surface(Label.ROAD, (0.85, 0.7, 0.25), Texture.ASPHALT)


@dataclass(frozen=True)
class Block:
    """A rectangle from kerb to kerb."""

    centre: tuple[float, float]
    size: tuple[float, float]


class Town:
    """All that follows from a seed.

    Attributes:
        roads: the centre lines' x, and their y.
        bays: x, y and heading of each parking place.
        wear, lamplight: maps of the town from above, where 128 stands for 1.
    """

    def __init__(self, *seed: int) -> None:
        self._rng = rng = np.random.default_rng(seed)
        self._mesh = Builder()
        self._footprints = np.zeros((_MAP_PX, _MAP_PX), np.float32)
        self._lamps = np.zeros_like(self._footprints)
        lines = np.pad(rng.uniform(50, 66, (2, BLOCKS)).cumsum(axis=1), ((0, 0), (1, 0)))
        self.roads: NDArray[np.float64] = lines - lines[:, -1:] / 2
        self.bays: list[tuple[float, float, float]] = []
        self.blocks = [
            Block(((west + east) / 2, (south + north) / 2), (east - west - ROAD_M, north - south - ROAD_M))
            for (west, east), (south, north) in itertools.product(*map(itertools.pairwise, self.roads.tolist()))
        ]
        self._lay_roads()
        self._plant_outskirts()
        for block in self.blocks:
            with self._mesh.at(*block.centre):
                self._fill(*block.size)
        self.mesh, self.models = self._mesh.finish(rng), Models(rng)
        wear = (1 + 0.05 * noise(rng, 4, 100, _MAP_PX)) * (1 - 0.35 * cv2.GaussianBlur(self._footprints, (0, 0), 2.5))
        pools = cv2.GaussianBlur(self._lamps, (0, 0), 9) * 430
        self.wear, self.lamplight = (128 * np.stack([wear, pools])).clip(0, 255).astype(np.uint8)

    @staticmethod
    def on_map(metres: NDArray[np.floating]) -> NDArray[np.floating]:
        """From x or y to a column or row of the maps."""
        return metres * _MAP_PX_PER_M + _MAP_PX / 2

    def _lay_roads(self) -> None:
        rng, mesh = self._rng, self._mesh
        for turn, across, along in ((0, self.roads[1], self.roads[0]), (math.pi / 2, -self.roads[0], self.roads[1])):
            for line in across:
                asphalt = Surface(Label.ROAD, pick(rng, colours.ROADS), Texture.ASPHALT)
                paint, dash = (_YELLOW, 6) if rng.random() < 0.3 else (_WHITE, 3)
                with mesh.at(0, 0, turn), mesh.at(0, line):
                    for x in along if not turn else ():
                        mesh.sheet((x - ROAD_M / 2, x + ROAD_M / 2), about(ROAD_M), 0, asphalt)
                    for start, end in itertools.pairwise(along):
                        self._lay_stretch((start + ROAD_M / 2, end - ROAD_M / 2), asphalt, paint, dash)

    def _lay_stretch(self, x: Span, asphalt: Surface, paint: Surface, dash: float) -> None:
        rng, mesh = self._rng, self._mesh
        mesh.sheet(x, about(ROAD_M), 0, asphalt)
        for start in np.arange(x[0] + 6, x[1] - 11, 6):
            mesh.sheet((start, start + dash), about(0.2), 0.02, paint)
        for start in (x[0] + 0.5, x[1] - 3.5):
            for y in np.arange(-3.9, 4, 1.2) if rng.random() < 0.6 else ():
                mesh.sheet((start, start + 3), (y, y + 0.6), 0.02, _WHITE)
        for _ in range(rng.integers(3)):  # repairs, the size of a car
            left, near, length, width = rng.uniform((x[0] + 4, -4, 1, 1), (x[1] - 9, 2, 5, 2))
            patch = Surface(Label.ROAD, pick(rng, colours.GREYS), Texture.ASPHALT)
            mesh.sheet((left, left + length), (near, near + width), rng.uniform(0.005, 0.015), patch)

    def _plant_outskirts(self) -> None:
        fields = Surface(Label.TERRAIN, pick(self._rng, colours.GROUNDS), Texture.GRASS)
        for turn in range(4):
            length, reach = self.roads[turn % 2, -1] + ROAD_M / 2, self.roads[1 - turn % 2, -1] + ROAD_M / 2
            with self._mesh.at(0, 0, turn * math.pi / 2):
                self._mesh.sheet((-length, 2000), (reach, 2000), 0, fields)
                for x, y in self._rng.uniform((-length, reach + 4), (length + 30, reach + 30), (35, 2)):
                    with self._mesh.at(x, y):
                        props.tree(self._mesh, self._rng, self._rng.uniform(3, 5))

    def _fill(self, width: float, depth: float) -> None:
        """A pavement all round, and four plots inside it."""
        rng, mesh = self._rng, self._mesh
        paving = Surface(
            Label.PAVEMENT, pick(rng, colours.PAVEMENTS), (Texture.SLABS, Texture.COBBLES)[rng.integers(2)]
        )
        kerb = Surface(Label.PAVEMENT, pick(rng, colours.STONES))
        uses = (self._garden, self._flats, self._park, self._car_park)
        shares = rng.dirichlet([2.5, 2.5, 0.8, 1])
        for turn, (length, reach) in enumerate([(width / 2, depth / 2), (depth / 2, width / 2)] * 2):
            with mesh.at(0, 0, turn * math.pi / 2), mesh.at(0, -reach):
                mesh.box((-length, length - 0.25), (0, 0.25), (0, KERB_M), kerb)
                mesh.sheet((0.25 - length, length - PAVEMENT_M), (0.25, PAVEMENT_M), KERB_M, paving)
                with mesh.at(0, 0, z=KERB_M):
                    self._line_pavement(length)
                    plot = length - PAVEMENT_M, reach - PAVEMENT_M
                    with mesh.at(-plot[0] / 2, PAVEMENT_M + plot[1] / 2):
                        uses[rng.choice(len(uses), p=shares)](*plot)

    def _line_pavement(self, half_length: float) -> None:
        rng, mesh = self._rng, self._mesh
        metal = Surface(Label.POLE, pick(rng, colours.GREYS + colours.STONES + colours.GREENS[:2]))
        is_avenue = rng.random() < 0.45
        for index, x in enumerate(np.linspace(2.5 - half_length, half_length - 7, 6) + rng.uniform(-1, 1, 6)):
            with mesh.at(x, 0.65):
                if index % 3 == 1:
                    props.street_lamp(mesh, metal)
                    column, row = self.on_map(mesh.place(0, -props.LAMP_REACH_M)).astype(int)
                    self._lamps[row, column] = rng.uniform(0.6, 1.2)
                elif index == 0:
                    props.signpost(mesh, rng, metal)
                elif is_avenue and rng.random() < 0.8:
                    props.tree(mesh, rng, rng.uniform(1.5, 2.3))
                elif rng.random() < 0.5:
                    props.street_furniture(mesh, rng)

    # A plot is built about its centre, with streets at low x and low y.

    def _garden(self, width: float, depth: float) -> None:
        self._lawn(width, depth)
        self._fence(width, depth)
        size = props.FLOOR_M * self._rng.integers((3, 2), (5, 4))
        x, y = self._rng.uniform(-1, 1, 2) * ((width, depth) - size - 4).clip(0) / 2
        with self._mesh.at(x, y):
            props.house(self._mesh, self._rng, *size)
            self._darken(*size)
        self._plant(width, depth, 7, keep_clear=(x, y, *size))

    def _flats(self, width: float, depth: float) -> None:
        if self._rng.random() < 0.4:
            self._lawn(width, depth)
        else:
            forecourt = Surface(Label.PAVEMENT, pick(self._rng, colours.PAVEMENTS), Texture.SLABS)
            self._mesh.sheet(about(width), about(depth), 0, forecourt)
        size = props.FLOOR_M * (np.array([width, depth]) // props.FLOOR_M - self._rng.integers(2, size=2))
        with self._mesh.at(*(size - (width, depth)) / 2 * self._rng.random()):
            props.block_of_flats(self._mesh, self._rng, *size)
            self._darken(*size)

    def _park(self, width: float, depth: float) -> None:
        self._lawn(width, depth)
        path = Surface(Label.PAVEMENT, pick(self._rng, colours.PAVEMENTS), Texture.COBBLES)
        self._mesh.sheet(about(2.5), about(depth), 0.02, path)
        if self._rng.random() < 0.5:
            self._fence(width, depth)
        self._plant(width, depth, 11, keep_clear=(0, 0, 1, depth))

    def _car_park(self, width: float, depth: float) -> None:
        rng, mesh = self._rng, self._mesh
        mesh.sheet(about(width), about(depth), 0, Surface(Label.ROAD, pick(rng, colours.ROADS), Texture.ASPHALT))
        if rng.random() < 0.5:
            self._fence(width, depth)
        for x, y in itertools.product(
            np.arange(2.2 - width / 2, width / 2 - 2, 2.8), (3.6 - depth / 2, depth / 2 - 3.2)
        ):
            with mesh.at(x, y):
                mesh.sheet((-1.48, -1.32), about(5), 0.02, _WHITE)
                if rng.random() < 0.12:
                    with mesh.at(0, 0, math.pi / 2):
                        props.crate(mesh, rng)
                else:
                    east, north = mesh.place(0, 1) - mesh.place(0, 0)
                    self.bays.append((mesh.place(0, 0)[0], mesh.place(0, 0)[1], math.atan2(north, east)))

    def _lawn(self, width: float, depth: float) -> None:
        grass = Surface(Label.TERRAIN, pick(self._rng, colours.GROUNDS), Texture.GRASS)
        self._mesh.sheet(about(width), about(depth), 0, grass)

    def _fence(self, width: float, depth: float) -> None:
        """Along both streets, each with a gate."""
        boards = Surface(Label.FENCE, pick(self._rng, colours.FENCES), Texture.BOARDS)
        height = self._rng.uniform(1.2, 1.9)
        for turn, length, reach in ((0, width / 2, depth / 2), (-math.pi / 2, depth / 2, width / 2)):
            with self._mesh.at(0, 0, turn):
                for x in ((0.01 - length, -1.3), (1.3, length - 0.01)):
                    self._mesh.box(x, (-reach, 0.25 - reach), (0, height), boards)

    def _plant(self, width: float, depth: float, tries: int, keep_clear: tuple[float, ...]) -> None:
        rng, clear = self._rng, np.array(keep_clear)
        for spot in rng.uniform(-1, 1, (tries, 2)) * (width / 2 - 1.6, depth / 2 - 1.6):
            if (abs(spot - clear[:2]) > clear[2:] / 2 + 1.2).any():
                with self._mesh.at(*spot):
                    if (kind := rng.random()) < 0.6:
                        props.tree(self._mesh, rng, rng.uniform(1.8, 3.3))
                    elif kind < 0.9:
                        props.bush(self._mesh, rng)
                    else:
                        props.crate(self._mesh, rng)

    def _darken(self, width: float, depth: float) -> None:
        """Less of the sky reaches the ground beside a building."""
        near, far = (
            self.on_map(self._mesh.place(side * width / 2, side * depth / 2)).round().astype(int) for side in (-1, 1)
        )
        cv2.rectangle(self._footprints, near.tolist(), far.tolist(), 1, cv2.FILLED)
