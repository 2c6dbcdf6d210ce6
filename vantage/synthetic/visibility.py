"""What each pixel sees, and whether the sun reaches it."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from vantage.geometry import Camera
from vantage.synthetic.actors import Models
from vantage.synthetic.mesh import Mesh
from vantage.synthetic.textures import Floats
from vantage.synthetic.town import Town
from vantage.synthetic.traffic import Actors

type Ints = NDArray[np.intp]

_SKY_M = 5000.0
_FARTHEST_ACTOR_M = 260
_LIFT_M = 0.04  # keeps a surface from shading itself


@dataclass(frozen=True)
class Hits:
    """Where rays end. The ray is the last axis.

    Attributes:
        depth: in lengths of the ray.
        normal: (3, N).
        uv: (2, N).
        looks: as `Mesh.looks`.
    """

    depth: Floats
    normal: Floats
    uv: Floats
    looks: Floats
    labels: NDArray[np.uint8]


@dataclass(frozen=True)
class Sight:
    """
    Attributes:
        rays, points: (3, pixels), from the camera to where the `hits` are.
        actors: those that may be in the picture.
        covered, shown: for each of them, the pixels that it would fill alone, and those that it does.
    """

    camera: Camera
    rays: Floats
    points: Floats
    hits: Hits
    actors: Actors
    covered: Ints
    shown: Ints


def look(town: Town, actors: Actors, camera: Camera) -> Sight:
    rays, eye = camera.pixel_rays().reshape(3, -1), np.array(camera.position, np.float32)[:, None]
    hits = _describe(town.mesh, _cast_frame(town.mesh, eye, rays, camera.size), eye, rays)

    middles, depths = camera.project(actors.positions)
    margins = 12 * camera.focal_px / depths.clip(0.01)[:, None]  # room for the longest vehicle or shadow
    in_view = (abs(middles - np.divide(camera.size, 2)) < np.divide(camera.size, 2) + margins).all(axis=1)
    actors = actors[in_view & (depths > -6) & (depths < _FARTHEST_ACTOR_M)]

    rows, pixels = _pixels_around(camera, _bounds(town.models, actors), 1)
    origins, directions, skipped = _into_models(town.models, actors, rows, eye, rays[:, pixels])
    faces = town.models.mesh.cast(origins, directions)
    own = np.flatnonzero(town.models.owners[faces] == actors.models[rows])
    rows, pixels = rows[own], pixels[own]
    met = _describe(town.models.mesh, faces[own], origins[:, own], directions[:, own])
    depth = met.depth + skipped[own]
    np.minimum.at(hits.depth, pixels, depth)
    front = np.flatnonzero(hits.depth[pixels] == depth)
    hits.normal[:, pixels[front]] = _turn(met.normal[:, front], actors.headings, rows[front])
    for whole, part in ((hits.uv, met.uv), (hits.looks, met.looks), (hits.labels, met.labels)):
        whole[..., pixels[front]] = part[..., front]
    covered, shown = (np.bincount(chosen, minlength=len(actors)) for chosen in (rows, rows[front]))
    return Sight(camera, rays, eye + rays * hits.depth, hits, actors, covered, shown)


def sunlit(town: Town, view: Sight, sun: Floats) -> Floats:
    """(H, W), from 0 in shadow to 1. One ray serves four pixels, which also softens the edges."""
    width, height = view.camera.size
    points, normals = (field.reshape(3, height, width)[:, ::2, ::2] for field in (view.points, view.hits.normal))
    starts = (points + _LIFT_M * normals).reshape(3, -1)
    dark = town.mesh.blocks(starts, np.repeat(sun[:, None], starts.shape[1], axis=1))

    bounds = _bounds(town.models, view.actors)
    rows, pixels = _pixels_around(view.camera, np.hstack([bounds, bounds - bounds[..., 2:] * sun / sun[2]]), 2)
    rows, pixels = rows[~dark[pixels]], pixels[~dark[pixels]]
    origins, directions, _ = _into_models(town.models, view.actors, rows, starts[:, pixels], sun[:, None])
    dark[pixels[town.models.owners[town.models.mesh.cast(origins, directions)] == view.actors.models[rows]]] = True
    lit = (~dark).reshape(points.shape[1:]).astype(np.float32)
    return cv2.resize(lit, None, fx=2, fy=2)[:height, :width].astype(np.float32)


def _cast_frame(mesh: Mesh, eye: Floats, rays: Floats, size: tuple[int, int]) -> NDArray[np.int32]:
    """Faces are convex, so a pixel whose four neighbours see one face sees it too. That saves two rays in five."""

    def cast(pixels: Ints) -> None:
        faces[pixels] = mesh.cast(np.broadcast_to(eye, (3, len(pixels))), rays.take(pixels, axis=1))

    faces, width = np.empty(rays.shape[1], np.int32), size[0]
    first, inner = _chequerboard(size)
    cast(first)
    faces[inner] = left = faces[inner - 1]
    cast(inner[(left != faces[inner + 1]) | (left != faces[inner - width]) | (left != faces[inner + width])])
    return faces


@cache
def _chequerboard(size: tuple[int, int]) -> tuple[Ints, Ints]:
    """The black squares with the rim, and the white squares inside it."""
    white = np.zeros(size[::-1], bool)
    white[1:-1, 1:-1] = np.add(*np.indices(white.shape))[1:-1, 1:-1] % 2
    return np.flatnonzero(~white), np.flatnonzero(white)


def _describe(mesh: Mesh, faces: NDArray[np.int32], origins: Floats, rays: Floats) -> Hits:
    index = faces.astype(np.intp)
    planes, mapping, looks = (table.take(index, 1, mode="wrap") for table in (mesh.planes, mesh.mapping, mesh.looks))
    with np.errstate(divide="ignore", invalid="ignore"):
        depth = np.fmin(abs((planes[3] - dot(planes[:3], origins)) / dot(planes[:3], rays)), _SKY_M)
    points = origins + rays * depth
    uv = np.stack([dot(axis[:3], points) - axis[3] for axis in np.split(mapping, 2)])
    return Hits(depth, planes[:3], uv, looks, mesh.labels[index])


def dot(a: Floats, b: Floats) -> Floats:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def _bounds(models: Models, actors: Actors) -> NDArray[np.float64]:
    return models.bounds[actors.models] @ actors.rotations() + actors.positions[:, None]


def _pixels_around(camera: Camera, corners: NDArray[np.float64], step: int) -> tuple[Ints, Ints]:
    """Each actor's row, paired with each pixel of the rectangle around its (actors, K, 3) corners.

    Pixels are numbered in the picture that keeps one row and column in `step`.
    """
    places, depths = camera.project(corners)
    size = -(-np.array(camera.size) // step)
    low, high = (
        end.clip(0, size).astype(np.intp) for end in (places.min(axis=1) / step, places.max(axis=1) / step + 1)
    )
    widths, heights = (high - low).T
    counts = widths * heights * (depths.max(axis=1) > 0)
    rows = np.repeat(np.arange(len(counts)), counts)
    y, x = np.divmod(np.arange(len(rows)) - (counts.cumsum() - counts)[rows], widths[rows])
    return rows, (low[:, 1] * size[0] + low[:, 0])[rows] + y * size[0] + x


def _into_models(
    models: Models, actors: Actors, rows: Ints, origins: Floats, rays: Floats
) -> tuple[Floats, Floats, Floats]:
    """Rays as the mesh of models meets them, started close to their own model, and the depth that this skips."""
    offsets = origins - actors.positions.T.astype(np.float32).take(rows, axis=1)
    skipped = ((-dot(offsets, rays) - 8) / dot(rays, rays)).clip(0)
    starts = _turn(offsets + rays * skipped, -actors.headings, rows) + models.homes[actors.models].T.take(rows, axis=1)
    return starts, _turn(np.broadcast_to(rays, starts.shape), -actors.headings, rows), skipped


def _turn(vectors: Floats, angles: NDArray[np.float64], rows: Ints) -> Floats:
    cos, sin = (function(angles).astype(np.float32)[rows] for function in (np.cos, np.sin))
    return np.stack([vectors[0] * cos - vectors[1] * sin, vectors[0] * sin + vectors[1] * cos, vectors[2]])
