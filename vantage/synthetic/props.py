"""The things that stand in the town. Each is built about the origin, on the ground."""

import math

import numpy as np
from numpy.random import Generator

from vantage.synthetic import colours
from vantage.synthetic.colours import pick
from vantage.synthetic.labels import Label
from vantage.synthetic.mesh import Builder, Surface, about
from vantage.synthetic.textures import Texture

FLOOR_M = 3  # also the width of a window's bay
LAMP_REACH_M = 1.6
_WALLS = (Texture.PLASTER_WALL, Texture.BRICK_WALL, Texture.SHOP_WALL, Texture.GLASS_WALL)


def house(town: Builder, rng: Generator, width: float, depth: float) -> None:
    """One or two floors under a gabled or hipped roof, with a chimney."""
    height, rise = FLOOR_M * int(rng.integers(1, 3)), rng.uniform(0.25, 0.42) * depth
    wall = Surface(Label.BUILDING, pick(rng, colours.WALLS), _WALLS[rng.integers(2)])
    roof = Surface(Label.BUILDING, pick(rng, colours.ROOFS), Texture.TILES if rng.random() < 0.7 else Texture.SHEETING)
    town.box(about(width), about(depth), (0, height), wall)
    hip = min(width, depth) / 2 * (rng.random() < 0.5)
    eaves = (about(width + 0.7), about(depth + 0.7), (height, height + rise))
    town.box(*eaves, roof, inset=(hip, hip, depth / 2 + 0.3))
    with town.at(rng.uniform(-0.25, 0.25) * width, rng.uniform(-1, 1), z=height):
        town.box(about(0.7), about(0.7), (0, rise + 0.7), Surface(Label.BUILDING, wall.colour))


def block_of_flats(town: Builder, rng: Generator, width: float, depth: float) -> None:
    """Up to five floors, under a flat roof with a parapet and with plant that passes for vehicles."""
    height = FLOOR_M * int(rng.integers(2, 6))
    wall = Surface(Label.BUILDING, pick(rng, colours.WALLS), _WALLS[rng.integers(len(_WALLS))])
    roof = Surface(Label.BUILDING, pick(rng, colours.ROOFS), Texture.GRAVEL if rng.random() < 0.7 else Texture.SHEETING)
    town.box(about(width), about(depth), (0, height), wall, roof)
    parapet = Surface(Label.BUILDING, pick(rng, colours.STONES))
    for turn, length, reach in zip(range(4), (width, depth) * 2, (depth / 2, width / 2) * 2, strict=True):
        with town.at(0, 0, turn * math.pi / 2):
            town.box((-length / 2 - 0.1, length / 2 - 0.3), (reach - 0.3, reach + 0.1), (height, height + 0.5), parapet)
    for _ in range(rng.integers(1, 5)):
        x, y = rng.uniform(-1, 1, 2) * (width / 2 - 3, depth / 2 - 3)
        with town.at(x, y, rng.integers(2) * math.pi / 2, height):
            crate(town, rng, Label.BUILDING)


def crate(town: Builder, rng: Generator, label: Label = Label.VOID) -> None:
    """A skip, a shed or an air conditioner, with the size and the paint of a vehicle and often a dark panel."""
    length, width, height = rng.uniform((2, 1.3, 0.9), (5, 2.3, 2.2))
    texture = Texture.SHEETING if rng.random() < 0.5 else Texture.PLAIN
    town.box(about(length), about(width), (0, height), Surface(label, pick(rng, colours.PAINTS), texture))
    if rng.random() < 0.6:
        panel = Surface(label, (0.13, 0.17, 0.25), Texture.PANELS)
        town.sheet((0, rng.uniform(0.2, 0.45) * length), about(0.8 * width), height + 0.03, panel)


def street_furniture(town: Builder, rng: Generator) -> None:
    """A bench, or a bin or post box that passes for a person."""
    paint = Surface(Label.VOID, pick(rng, colours.PAINTS))
    if rng.random() < 0.35:
        town.box(about(1.7), (0, 0.5), (0, 0.45), paint)
        town.box(about(1.7), (0.5, 0.6), (0, 0.9), paint)
    else:
        radius, height = rng.uniform((0.2, 0.8), (0.32, 1.5))
        town.lathe([radius, radius, 0], [0, height, height + 0.15], 6, paint)


def tree(town: Builder, rng: Generator, radius: float) -> None:
    """A conifer of stacked cones, or a crown of several lumps."""
    leaves = Surface(Label.TREE, pick(rng, colours.FOLIAGE), Texture.LEAVES)
    clear = rng.uniform(2.2, 3.2)
    town.lathe([0.24, 0.15], [0, clear + radius], 5, Surface(Label.TREE, (0.36, 0.28, 0.21), Texture.LEAVES))
    if rng.random() < 0.25:
        steps = np.array([0, 0, 0.9, 0.9, 1.8, 1.8, 3]) * radius
        town.lathe(np.array([0.05, 0.95, 0.45, 0.75, 0.28, 0.5, 0]) * radius, clear + steps, 7, leaves)
        return
    for x, y, z, size in [(0, 0, 0.4, 0.8), *rng.uniform((-0.5, -0.5, 0, 0.5), (0.5, 0.5, 0.5, 0.7), (3, 4))]:
        with town.at(x * radius, y * radius, rng.uniform(0, 6), clear + z * radius):
            _lump(town, size * radius, leaves)


def bush(town: Builder, rng: Generator) -> None:
    with town.at(0, 0, rng.uniform(0, 6), -0.3):
        _lump(town, rng.uniform(0.6, 1.2), Surface(Label.TREE, pick(rng, colours.FOLIAGE), Texture.LEAVES))


def street_lamp(town: Builder, metal: Surface) -> None:
    """Its arm reaches towards negative y."""
    town.lathe([0.17, 0.12], [0, 7], 5, metal)
    town.box(about(0.2), (-LAMP_REACH_M, 0), (6.8, 7), metal)
    lamp = Surface(Label.POLE, (0.9, 0.88, 0.8), Texture.LAMP)
    town.box(about(0.45), (-LAMP_REACH_M - 0.8, -LAMP_REACH_M), (6.75, 7.02), lamp)


def signpost(town: Builder, rng: Generator, metal: Surface) -> None:
    town.lathe([0.09, 0.09], [0, 2.5], 4, metal)
    town.box(about(0.12), about(0.8), (2.5, 3.3), Surface(Label.POLE, pick(rng, colours.BRIGHTS)))


def _lump(town: Builder, radius: float, surface: Surface) -> None:
    town.lathe(np.array([0.1, 0.8, 1, 0.7, 0]) * radius, np.array([0, 0.3, 0.9, 1.5, 1.75]) * radius, 7, surface)
