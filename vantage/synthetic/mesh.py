"""Shapes built from flat four-cornered faces, in metres, with z up."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from embreex.mesh_construction import TriangleMesh
from embreex.rtcore_scene import EmbreeScene
from numpy.typing import ArrayLike, NDArray

from vantage.synthetic.labels import Label
from vantage.synthetic.textures import METRES, Floats, Texture

type Colour = tuple[float, float, float]
type Numbers = Sequence[float] | NDArray[np.float64]
type Span = tuple[float, float]

_SIDES = np.array([[0, 1, 5, 4], [1, 2, 6, 5], [2, 3, 7, 6], [3, 0, 4, 7]])
_TOP = np.array([[4, 5, 6, 7]])


@dataclass(frozen=True)
class Surface:
    label: Label
    colour: Colour
    texture: Texture = Texture.PLAIN


class Builder:
    """Collects faces. Corners run anticlockwise as seen from outside, and a texture starts along the first edge."""

    def __init__(self) -> None:
        self._corners: list[NDArray[np.float64]] = []
        self._surfaces: list[Surface] = []
        self._place = np.eye(4)

    @contextmanager
    def at(self, x: float, y: float, turn: float = 0, z: float = 0) -> Iterator[None]:
        """Build about that point, turned anticlockwise by that many radians."""
        outer, cos, sin = self._place, math.cos(turn), math.sin(turn)
        self._place = np.array([[cos, sin, 0, 0], [-sin, cos, 0, 0], [0, 0, 1, 0], [x, y, z, 1]]) @ outer
        yield
        self._place = outer

    def place(self, x: float, y: float) -> NDArray[np.float64]:
        """Where that point lies in the finished mesh."""
        return np.array([x, y, 0, 1]) @ self._place[:, :2]

    def faces(self, corners: ArrayLike, surface: Surface) -> None:
        self._corners.append(np.reshape(corners, (-1, 4, 3)) @ self._place[:3, :3] + self._place[3, :3])
        self._surfaces.append(surface)

    def sheet(self, x: Span, y: Span, z: float, surface: Surface) -> None:
        self.faces(_rectangle(x, y, z), surface)

    def box(
        self, x: Span, y: Span, z: Span, sides: Surface, top: Surface | None = None, inset: Sequence[float] = (0,) * 3
    ) -> None:
        """A box without a floor. Its top is smaller by `inset` at low x, at high x, and at both y."""
        upper = _rectangle((x[0] + inset[0], x[1] - inset[1]), (y[0] + inset[2], y[1] - inset[2]), z[1])
        corners = np.array(_rectangle(x, y, z[0]) + upper)
        self.faces(corners[_SIDES], sides)
        self.faces(corners[_TOP], top or sides)

    def lathe(self, radii: Numbers, heights: Numbers, sides: int, surface: Surface) -> None:
        """Rings about the z axis, from the bottom up."""
        angles = np.arange(sides + 1) * (2 * math.pi / sides)
        rings = np.zeros((np.size(radii), sides + 1, 3))
        rings[..., 0], rings[..., 1] = np.outer(radii, np.cos(angles)), np.outer(radii, np.sin(angles))
        rings[..., 2] = np.reshape(heights, (-1, 1))
        self.faces(np.stack([rings[:-1, :-1], rings[:-1, 1:], rings[1:, 1:], rings[1:, :-1]], axis=2), surface)

    def __len__(self) -> int:
        return sum(map(len, self._corners))

    def finish(self, rng: np.random.Generator) -> Mesh:
        rows = np.array([(*surface.colour, surface.texture, surface.label) for surface in self._surfaces])
        counts = [len(corners) for corners in self._corners]
        return Mesh(np.concatenate(self._corners).astype(np.float32), rows.repeat(counts, axis=0), rng)


class Mesh:
    """Faces that rays can be cast at. Arrays have the face last, and one more at the end for a ray that hits none.

    Attributes:
        planes: (4, F + 1), the outward normal and its product with any point of the face.
        mapping: (8, F + 1), the same for the texture's u and v, in repeats.
        looks: (5, F + 1), red, green, blue, the texture, and its repeats in a metre.
    """

    def __init__(self, corners: Floats, surfaces: NDArray[np.float64], rng: np.random.Generator) -> None:
        self.corners = corners
        origin, textures = corners[:, 0], surfaces[:, 3].astype(int)
        normal = _unit(np.cross(corners[:, 2] - origin, corners[:, 3] - corners[:, 1]))
        along = _unit(corners[:, 1] - origin)
        repeats = 1 / METRES[textures]
        columns = [normal.T, (normal * origin).sum(axis=1)]
        for axis in (along, np.cross(normal, along)):
            axis = axis * repeats[:, None]
            columns += [axis.T, (axis * origin).sum(axis=1) + rng.integers(4, size=len(axis)) / 4]  # whole windows
        table = np.pad(np.vstack([*columns, surfaces[:, :4].T, repeats]), ((0, 0), (0, 1))).astype(np.float32)
        self.planes, self.mapping, self.looks = np.split(table, [4, 12])
        self.labels = np.append(surfaces[:, 4], Label.SKY).astype(np.uint8)
        self._scene = EmbreeScene()
        TriangleMesh(self._scene, corners[:, [[0, 1, 2], [0, 2, 3]]].reshape(-1, 3, 3))

    def cast(self, origins: Floats, directions: Floats) -> NDArray[np.int32]:
        """The first face that each ray hits, or -1. Rays are (3, N)."""
        return self._scene.run(origins.T, directions.T) >> 1

    def blocks(self, origins: Floats, directions: Floats) -> NDArray[np.bool_]:
        return self._scene.run(origins.T, directions.T, query="OCCLUDED") >= 0


def about(size: float) -> Span:
    return -size / 2, size / 2


def _rectangle(x: Span, y: Span, z: float) -> list[tuple[float, float, float]]:
    return [(x[0], y[0], z), (x[1], y[0], z), (x[1], y[1], z), (x[0], y[1], z)]


def _unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
