"""Which box continues which track, by how far apart they are on the ground. Overlap plays no part.

Tracks are carried along with the ground, and distances are in each object's own length, so it needs no log.
"""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import supervision as sv
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from vantage.geometry.camera import Floats
from vantage.geometry.motion import warp
from vantage.mapping.sightings import Ints, Sightings

# Standard deviations, in lengths and seconds.
_BOX, _CUT_BOX = 0.1, 0.25
_SPEED, _ACCELERATION = 3.5, 1.2
_SLIP, _BLIND = 0.2, 3.0  # of the ground's measured motion in a second, and where it could not be measured
_RESIZING, _RECOLOURING = 0.25, 15.0
_OTHER_CLASS = 1.0
_MOST_COST = 5.0
_PATIENCE_S, _FIRST_PATIENCE_S = 1.0, 0.3


@dataclass(frozen=True)
class _Tracks:
    """One row each. `spreads` are the variance of the position, its covariance with the velocity, and that one's."""

    ids: Ints
    centres: Floats
    velocities: Floats
    spreads: Floats
    sizes: Floats
    colours: Floats
    labels: Ints
    is_cut: NDArray[np.bool_]
    hits: Ints
    unseen_s: Floats

    def __getitem__(self, rows: NDArray[np.bool_] | NDArray[np.intp]) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __add__(self, other: Self) -> Self:
        return type(self)(
            *(np.concatenate([getattr(one, field.name) for one in (self, other)]) for field in fields(self))
        )

    @property
    def lengths(self) -> Floats:
        return self.sizes.max(axis=1)


class Follower:
    """A Kalman filter for each object, at a steady velocity over the ground."""

    def __init__(self) -> None:
        self._count = 0
        self._tracks = _first_seen(Sightings.of(sv.Detections.empty(), np.zeros((1, 1, 3), np.uint8)))

    def advance(self, seconds: float, step: Floats | None) -> None:
        """To the next frame. `step` is the ground's homography, if it is known."""
        tracks = self._tracks
        patience = np.where(tracks.hits > 1, _PATIENCE_S, _FIRST_PATIENCE_S)
        tracks = tracks[tracks.unseen_s < patience]
        centres, velocities = tracks.centres + seconds * tracks.velocities, tracks.velocities
        if step is not None:
            centres, velocities = (
                (moved := warp(step, centres)),
                (warp(step, centres + 0.01 * velocities) - moved) * 100,
            )
        place, both, speed = tracks.spreads.T
        push, slip = (_ACCELERATION * tracks.lengths) ** 2, (_BLIND if step is None else _SLIP) * tracks.lengths
        spreads = (
            place + 2 * seconds * both + seconds**2 * speed + push * seconds**3 / 3 + (slip * seconds) ** 2,
            both + seconds * speed + push * seconds**2 / 2,
            speed + push * seconds,
        )
        unseen = tracks.unseen_s + seconds
        self._tracks = replace(
            tracks, centres=centres, velocities=velocities, spreads=np.column_stack(spreads), unseen_s=unseen
        )

    def meet(self, boxes: Sightings) -> Ints:
        """Each box's track, from 1. The strong ones choose first."""
        seen, tracks = _first_seen(boxes), self._tracks
        noise = (np.where(tracks.is_cut[:, None] | seen.is_cut, _CUT_BOX, _BOX) * tracks.lengths[:, None]) ** 2 + 1
        costs = _costs(tracks, seen, noise)
        owners, is_strong = np.full(len(boxes), -1), boxes.is_strong
        for turn in (np.flatnonzero(is_strong), np.flatnonzero(~is_strong)):
            free = np.setdiff1d(np.arange(len(costs)), owners)
            rows, columns = linear_sum_assignment(np.minimum(part := costs[np.ix_(free, turn)], _MOST_COST))
            is_near = part[rows, columns] < _MOST_COST
            owners[turn[columns[is_near]]] = free[rows[is_near]]
        old, new = np.flatnonzero(owners >= 0), np.flatnonzero(owners < 0)
        seen.ids[old], seen.ids[new] = tracks.ids[owners[old]], self._count + 1 + np.arange(len(new))
        self._count += len(new)
        continued = _updated(tracks[owners[old]], seen[old], noise[owners[old], old])
        self._tracks = tracks[~np.isin(tracks.ids, seen.ids)] + continued + seen[new]
        return seen.ids


def _first_seen(boxes: Sightings) -> _Tracks:
    corners, labels, colours, is_cut = boxes.corners, boxes.labels, boxes.colours, boxes.is_cut
    count, sizes = len(corners), np.maximum(corners[:, 2:] - corners[:, :2], 1)
    deviations = np.column_stack([np.where(is_cut, _CUT_BOX, _BOX), np.zeros(count), np.full(count, _SPEED)])
    spreads, centres = (deviations * sizes.max(axis=1, keepdims=True)) ** 2, (corners[:, :2] + corners[:, 2:]) / 2
    ids, hits = np.zeros(count, np.int64), np.ones(count, np.int64)
    return _Tracks(ids, centres, np.zeros((count, 2)), spreads, sizes, colours, labels, is_cut, hits, np.zeros(count))


def _costs(tracks: _Tracks, seen: _Tracks, noise: Floats) -> Floats:
    """(tracks, boxes): how unlikely each pairing is, as a negative logarithm."""

    def apart(ours: Floats, theirs: Floats) -> Floats:
        return ((ours[:, None] - theirs) ** 2).sum(axis=2)

    variances = tracks.spreads[:, :1] + noise
    place = apart(tracks.centres, seen.centres) / variances / 2 + np.log(
        variances / (0.2 * tracks.lengths[:, None]) ** 2
    )
    resizing = np.where(tracks.is_cut[:, None] | seen.is_cut, 2.5, 1) * _RESIZING
    shape = apart(np.log(tracks.sizes), np.log(seen.sizes)) / resizing**2 / 2
    colour = 1.5 * np.log1p(apart(tracks.colours, seen.colours) / _RECOLOURING**2 / 3)
    return place + shape + colour + _OTHER_CLASS * (tracks.labels[:, None] != seen.labels)


def _updated(tracks: _Tracks, seen: _Tracks, noise: Floats) -> _Tracks:
    (place, both, speed), surprise = tracks.spreads.T, seen.centres - tracks.centres
    near, quick = place / (place + noise), both / (place + noise)
    return replace(
        seen,
        centres=tracks.centres + near[:, None] * surprise,
        velocities=tracks.velocities + quick[:, None] * surprise,
        spreads=np.column_stack([(1 - near) * place, (1 - near) * both, speed - quick * both]),
        sizes=(tracks.sizes + seen.sizes) / 2,
        colours=(tracks.colours + seen.colours) / 2,
        hits=tracks.hits + 1,
    )
