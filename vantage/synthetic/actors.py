"""Models of people and vehicles. Each faces positive x."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from vantage.synthetic import colours
from vantage.synthetic.colours import pick
from vantage.synthetic.labels import OBJECT_CLASSES, Label
from vantage.synthetic.mesh import Builder, Span, Surface, about
from vantage.synthetic.textures import Texture

MODELS_PER_CLASS = 40
_SPACING_M = 40
_GLASS = Surface(Label.VEHICLE, (0.13, 0.17, 0.22))
_RUBBER = Surface(Label.VEHICLE, (0.08, 0.08, 0.09))
_HEADLIGHT = Surface(Label.VEHICLE, (1, 0.97, 0.85), Texture.LAMP)
_TAIL_LIGHT = Surface(Label.VEHICLE, (0.75, 0.08, 0.06), Texture.LAMP)


class Models:
    """Every model in one mesh, far apart, so that moving an actor means moving rays and not rebuilding the mesh.

    Model `i` is of class `i // MODELS_PER_CLASS`.

    Attributes:
        homes: (M, 3), where each stands in the mesh.
        owners: each face's model.
        outlines: each model's corners, about its own origin.
        bounds: (M, 8, 3), the corners of a box around each.
    """

    def __init__(self, rng: Generator) -> None:
        builder, ends = Builder(), []
        self.homes = np.zeros((len(OBJECT_CLASSES) * MODELS_PER_CLASS, 3), np.float32)
        for index, home in enumerate(self.homes):
            home[:2] = np.multiply(divmod(index, 14), _SPACING_M)
            with builder.at(*home[:2]):
                _MAKERS[OBJECT_CLASSES[index // MODELS_PER_CLASS]](builder, rng)
            ends.append(len(builder))
        self.mesh = builder.finish(rng)
        self.owners = np.searchsorted(ends, np.arange(ends[-1] + 1), "right")
        parts = zip(np.split(self.mesh.corners, ends[:-1]), self.homes, strict=True)
        self.outlines = [np.unique(corners.reshape(-1, 3), axis=0) - home for corners, home in parts]
        ends_of_axes = np.indices((2, 2, 2)).reshape(3, 8).T
        self.bounds = np.array([np.where(ends_of_axes, one.max(axis=0), one.min(axis=0)) for one in self.outlines])


def _person(model: Builder, rng: Generator) -> None:
    shirt, trousers, skin, hair = (
        Surface(Label.PERSON, pick(rng, palette))
        for palette in (colours.PAINTS, colours.GREYS + colours.PAINTS, colours.SKINS, colours.SKINS[2:])
    )
    tall, stride = rng.uniform(0.9, 1.08), rng.uniform(0, 0.28)
    for side in (-1, 1):
        step, swing = side * stride, -side * stride / 2
        with model.at(0, side * 0.12):
            model.box((step - 0.1, step + 0.1), about(0.2), (0, 0.9 * tall), trousers, inset=(-step, step, 0))
        with model.at(0, side * 0.31):
            arm = (swing - 0.07, swing + 0.07), about(0.13), (0.8 * tall, 1.48 * tall)
            model.box(*arm, shirt, inset=(-swing, swing, 0))
    model.box(about(0.32), about(0.48), (0.88 * tall, 1.52 * tall), shirt)
    model.box(about(0.24), about(0.22), (1.52 * tall, 1.8 * tall), skin, hair)


def _chassis(model: Builder, rng: Generator, length: float, width: float, waist: float, wheel: float) -> Surface:
    """Wheels, lights and the body up to the windows. Returns the paint."""
    paint, end = Surface(Label.VEHICLE, pick(rng, colours.PAINTS)), length / 2
    model.box(about(length), about(width), (wheel * 0.4, waist), paint, inset=(0.05, 0.12, 0.04))
    for axle in (-0.31 * length, 0.31 * length):
        model.box((axle - wheel / 2, axle + wheel / 2), about(width + 0.06), (0, wheel * 0.9), _RUBBER)
    for y in ((-width / 2, -width / 4), (width / 4, width / 2)):
        model.box((end - 0.25, end), y, (waist - 0.25, waist + 0.01), _HEADLIGHT)
        model.box((-end - 0.01, 0.15 - end), y, (waist - 0.22, waist + 0.01), _TAIL_LIGHT)
    return paint


def _cabin(model: Builder, x: Span, width: float, z: Span, paint: Surface, rear: float, front: float) -> None:
    model.box(x, about(width - 0.1), z, _GLASS, paint, inset=(rear, front, 0.14))


def _car(model: Builder, rng: Generator) -> None:
    length, width, waist = rng.uniform((3.8, 1.7, 0.8), (4.8, 1.9, 1))
    paint = _chassis(model, rng, length, width, waist, 0.66)
    boot, slope = (0.16 * length, 0.55) if rng.random() < 0.55 else (0.1, 0.35)
    _cabin(model, (boot - length / 2, 0.24 * length), width, (waist, waist + 0.55), paint, slope, 0.7)


def _van(model: Builder, rng: Generator) -> None:
    length, width, height = rng.uniform((4.9, 1.9, 2), (5.9, 2.1, 2.5))
    paint, end = _chassis(model, rng, length, width, 1.15, 0.72), length / 2
    _cabin(model, (end - 2, end - 0.65), width, (1.15, height - 0.05), paint, 0, 0.6)
    model.box((0.05 - end, end - 1.8), about(width - 0.08), (1.15, height), paint, inset=(0.05, 0, 0.1))


def _truck(model: Builder, rng: Generator) -> None:
    length, width, height = rng.uniform((6.5, 2.3, 2.9), (8.5, 2.5, 3.5))
    paint, end = _chassis(model, rng, length, width, 1.4, 1), length / 2
    _cabin(model, (end - 1.8, end - 0.12), width, (1.4, 2.45), paint, 0, 0.3)
    load = Surface(Label.VEHICLE, pick(rng, colours.PAINTS), Texture.SHEETING)
    model.box((-end, end - 2.1), about(width), (1.4, height), load)


def _bus(model: Builder, rng: Generator) -> None:
    length, width = rng.uniform((9, 2.4), (11, 2.55))
    paint = _chassis(model, rng, length, width, 1.5, 1)
    x = (0.05 - length / 2, length / 2 - 0.12)
    model.box(x, about(width - 0.08), (1.5, 2.55), Surface(Label.VEHICLE, (0.16, 0.21, 0.27), Texture.PANELS))
    model.box(x, about(width - 0.06), (2.55, 3), paint, inset=(0.15, 0.25, 0.15))
    vent = Surface(Label.VEHICLE, pick(rng, colours.EXTREMES + colours.GREYS))
    for middle in (-0.25 * length, 0.2 * length):
        model.box((middle - 0.6, middle + rng.uniform(0.3, 1.4)), about(1.3), (3, 3.25), vent)


_MAKERS: dict[str, Callable[[Builder, Generator], None]] = {
    "person": _person,
    "car": _car,
    "van": _van,
    "truck": _truck,
    "bus": _bus,
}
