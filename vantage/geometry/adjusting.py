"""Move cameras until the ground points that they share agree, while they stay near what their logs say."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from vantage.geometry.camera import Floats
from vantage.geometry.ground import LEAST_DESCENT, Surface
from vantage.geometry.matching import spread_of
from vantage.geometry.poses import FIELDS, HEIGHT, Indices, Poses

_WIDTH = len(FIELDS)
_OUTLIER = 3.0  # deviations, from which an error counts less and less
_NUDGE = 1e-4
_MOST_STEP = np.array([30, 30, 10, 10, 10, 20, 10])
_DAMPING = 1e-4
_SETTLED = 0.01  # metres or degrees
_TURNS = 14
_AT_ONCE = 4096


@dataclass(frozen=True)
class Links:
    """Pairs of cameras, and the points of the ground that each pair shares.

    Attributes:
        first, second: (L,) cameras.
        points: (L, 2, K, 2) pixels in the one and in the other. NaN pads them.
    """

    first: Indices
    second: Indices
    points: Floats

    @classmethod
    def of(cls, links: Sequence[tuple[int, int, Floats]], most: int) -> Self:
        """From each pair's (2, any, 2) points, of which it keeps a spread."""
        points = np.full((len(links), 2, most, 2), np.nan)
        for row, (_, _, pairs) in zip(points, links, strict=True):
            row[:, : pairs.shape[1]] = spread_of(pairs, most)
        first, second = np.array([link[:2] for link in links], np.intp).reshape(-1, 2).T
        return cls(first, second, points)

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, rows: slice | Indices | NDArray[np.bool_]) -> Self:
        return type(self)(self.first[rows], self.second[rows], self.points[rows])

    def groups(self, cameras: int) -> Indices:
        """For each camera, a number that it shares with all those that links lead to."""
        graph = sparse.coo_array((np.ones(len(self)), (self.first, self.second)), shape=(cameras, cameras))
        return connected_components(graph, directed=False)[1]

    def offsets(self, poses: Poses, surface: Surface) -> Floats:
        """(2, L, K, 3): each point on the ground, from each of the two cameras."""
        sides = [
            (cameras, poses.rays(cameras, self.points[:, side]))
            for side, cameras in enumerate((self.first, self.second))
        ]
        return np.array([rays * surface.depths(poses, cameras, rays)[..., None] for cameras, rays in sides])


@dataclass(frozen=True)
class Belief:
    """That `matrix` times the poses' values is near `target`, in units of its deviation."""

    matrix: sparse.csr_array
    target: Floats

    @classmethod
    def near(cls, values: Floats, deviations: ArrayLike) -> Self:
        """Each of (N, 7) values that is known."""
        return cls._of(sparse.eye_array(len(values)), values, deviations)

    @classmethod
    def alike(cls, values: Floats, first: Indices, second: Indices, deviations: ArrayLike) -> Self:
        """Both cameras of each pair are off those values by the same."""
        each = sparse.eye_array(len(values), format="csr")
        return cls._of(each[second] - each[first], values[second] - values[first], deviations)

    @classmethod
    def _of(cls, cameras: sparse.sparray, target: Floats, deviations: ArrayLike) -> Self:
        weights = 1 / np.broadcast_to(deviations, target.shape).ravel()
        rows = np.flatnonzero(np.isfinite(target.ravel() * weights) & (weights > 0))
        matrix = sparse.kron(cameras, sparse.eye_array(_WIDTH), format="csr")[rows]
        return cls(sparse.diags_array(weights[rows]) @ matrix, (target.ravel() * weights)[rows])


@dataclass(frozen=True)
class Doubt:
    """How well a shared point is known.

    Attributes:
        picture: where it is, as a share of the picture's longer side.
        relief: that it lies on the ground, as a share of the camera's height.
    """

    picture: float
    relief: float = 0.0


def adjust(start: Poses, links: Links, doubt: Doubt, beliefs: Sequence[Belief], surface: Surface) -> Poses:
    """Gauss-Newton, with Cauchy's weights against outliers. Cameras that nothing speaks of stay as they are."""
    matrix = sparse.vstack([belief.matrix for belief in beliefs], format="csr")
    target, poses = np.concatenate([belief.target for belief in beliefs]), start
    for turn in range(_TURNS):
        scale = _OUTLIER * 3.0 ** max(0, 3 - turn)  # at first, what is far off may be the start and not the point
        errors = matrix @ poses.values.ravel() - target
        weighted = matrix.T @ sparse.diags_array(1 / (1 + (errors / scale) ** 2))
        curvature, slope = weighted @ matrix + _DAMPING * sparse.eye_array(poses.values.size), weighted @ errors
        nudged = [poses.with_values(poses.values + nudge) for nudge in _NUDGE * np.eye(_WIDTH)]
        for part in (links[begin : begin + _AT_ONCE] for begin in range(0, len(links), _AT_ONCE)):
            own_curvature, own_slope = _normal_equations(
                part, _errors(poses, nudged, part, doubt, surface), scale, len(poses)
            )
            curvature, slope = curvature + own_curvature, slope + own_slope
        factors = splu(curvature.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        step = factors.solve(-slope).reshape(-1, _WIDTH).clip(-_MOST_STEP, _MOST_STEP)
        poses = poses.with_values(poses.values + step)
        if scale == _OUTLIER and np.abs(step).mean(axis=0).max() < _SETTLED:
            break
    return poses


def _errors(poses: Poses, nudged: Sequence[Poses], links: Links, doubt: Doubt, surface: Surface) -> Floats:
    """(L, K, 2, 15) in deviations: how far off the second camera sees the first's ground point, and how that
    changes with each value of the one and then of the other."""
    rays = poses.rays(links.first, links.points[:, 0])
    drops = rays[..., 2] * surface.depths(poses, links.first, rays)
    levels = poses.values[links.first, HEIGHT, None] + drops  # the ground counts as level at each point

    def landed(source: Poses, share: float = 1) -> Floats:
        rays, starts = source.rays(links.first, links.points[:, 0]), source.positions[links.first, None]
        return starts + share * rays * ((starts[..., 2] - levels) / np.maximum(-rays[..., 2], LEAST_DESCENT))[..., None]

    seen = poses.project(links.second, ground := landed(poses))
    moved = [poses.project(links.second, landed(one)) for one in nudged]
    moved += [one.project(links.second, ground) for one in nudged]
    errors = np.stack([seen - links.points[:, 1], *((one - seen) / _NUDGE for one in moved)], axis=-1)

    # A point above the ground is off in one direction only, and across that it is as good as any.
    units = doubt.picture * poses.sizes[links.second].max(axis=1)[:, None, None, None]
    parallax = (poses.project(links.second, landed(poses, 1 - _NUDGE)) - seen)[..., None] / units
    parallax *= doubt.relief / _NUDGE
    spread = np.sqrt(1 + parallax.mT @ parallax)
    return np.nan_to_num(errors - parallax @ (parallax.mT @ errors) / (spread * (spread + 1))) / units


def _normal_equations(links: Links, errors: Floats, scale: float, cameras: int) -> tuple[sparse.sparray, Floats]:
    weighted = errors / np.sqrt(1 + (errors[..., :1] ** 2).sum(axis=2, keepdims=True) / scale**2)
    weighted = weighted.reshape(len(links), -1, errors.shape[-1])
    products, size = weighted[..., 1:].mT @ weighted, cameras * _WIDTH
    columns = np.add.outer(np.column_stack([links.first, links.second]) * _WIDTH, range(_WIDTH)).reshape(len(links), -1)
    places = tuple(one.ravel() for one in np.broadcast_arrays(columns[:, :, None], columns[:, None]))
    curvature = sparse.coo_array((products[..., 1:].ravel(), places), shape=(size, size))
    return curvature, np.bincount(columns.ravel(), products[..., 0].ravel(), size)


def gaps(poses: Poses, links: Links, surface: Surface) -> Floats:
    """For each pair, the median metres between where its two cameras put a point."""
    ours, theirs = links.offsets(poses, surface)[..., :2]
    between = poses.values[links.second, None, :HEIGHT] - poses.values[links.first, None, :HEIGHT]
    return np.ma.median(np.ma.masked_invalid(np.linalg.norm(between + theirs - ours, axis=2)), axis=1).filled(np.nan)


def unwound(degrees: Floats, like: Floats) -> Floats:
    """The same directions, each within half a turn of its like."""
    return like + (degrees - like + 180) % 360 - 180
