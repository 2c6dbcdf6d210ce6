"""A first guess at cameras' yaw and pitch, from how the ground moves in their pictures while their GPS moves."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve

from vantage.geometry.adjusting import Links
from vantage.geometry.camera import Floats
from vantage.geometry.ground import Ground
from vantage.geometry.poses import EAST, HEIGHT, NORTH, PITCH, YAW, Poses

type Complexes = NDArray[np.complex128]  # east, and north as the imaginary part

_LEAST_TRAVEL_M = 10.0  # over less, GPS does not say which way a flight went
_PITCHES_DEG = np.arange(-90.0, -12, 5)
_TURN_WEIGHT, _LOG_WEIGHT = 50.0, 0.02  # beside a metre of GPS


@dataclass(frozen=True)
class Moves:
    """For each link, the second camera as the first would find it if it faced north.

    Attributes:
        turns: its turn and, as the length, its change of scale, which is 1 if the heights are right.
        shifts: where it is.
        misfits: what these two leave unexplained, as a share of the points' spread.
    """

    turns: Complexes
    shifts: Complexes
    misfits: Floats

    @classmethod
    def of(cls, poses: Poses, links: Links, ground: Ground) -> Self:
        values = poses.values.copy()
        values[:, YAW] = 0
        offsets = links.offsets(facing_north := poses.with_values(values), Ground(ground.height_m).under(facing_north))
        is_known = np.isfinite(offsets).all(axis=(0, 3))
        ours, theirs = np.nan_to_num(offsets[..., 0] + 1j * offsets[..., 1]) * is_known
        with np.errstate(invalid="ignore", divide="ignore"):
            middles = [points.sum(axis=1) / is_known.sum(axis=1) for points in (ours, theirs)]
            ours, theirs = (ours - middles[0][:, None]) * is_known, (theirs - middles[1][:, None]) * is_known
            turns = (ours * theirs.conj()).sum(axis=1) / (np.abs(theirs) ** 2).sum(axis=1)
            rigid = turns / np.abs(turns)
            misfits = np.linalg.norm(ours - rigid[:, None] * theirs, axis=1) / np.linalg.norm(ours, axis=1)
        return cls(turns, middles[0] - rigid * middles[1], np.where(is_known.sum(axis=1) >= 4, misfits, np.nan))


def travels(poses: Poses, links: Links) -> NDArray[np.bool_]:
    """For each camera, whether those that it is linked to lie far enough apart for their angles to be worked out."""
    groups, places = links.groups(len(poses)), np.nan_to_num(poses.values[:, :HEIGHT].T)
    every = np.arange(groups.max() + 1)
    east, north = (ndimage.maximum(one, groups, every) - ndimage.minimum(one, groups, every) for one in places)
    return (np.hypot(east, north) >= _LEAST_TRAVEL_M)[groups]


def pitch_misfits(poses: Poses, links: Links, ground: Ground) -> tuple[Floats, Floats]:
    """Some pitches, and (pitches, L) how badly each suits each link. At the right one, the ground keeps its shape."""
    misfits, values = [], poses.values.copy()
    for pitch in _PITCHES_DEG:
        values[:, PITCH] = np.where(np.isnan(poses.values[:, PITCH]), pitch, poses.values[:, PITCH])
        misfits.append(Moves.of(poses.with_values(values), links, ground).misfits)
    return _PITCHES_DEG, np.nan_to_num(misfits, nan=1)


def yaws(poses: Poses, links: Links, moves: Moves) -> Floats:
    """Each link says how one camera is turned from the other, and its shift against the GPS where north is.

    As complex numbers that is linear, so no logged yaw, however wrong, can mislead it.
    """
    each, places = sparse.eye_array(len(poses), format="csr"), poses.values[:, EAST] + 1j * poses.values[:, NORTH]
    turning = each[links.second] - sparse.diags_array(moves.turns / np.abs(moves.turns)) @ each[links.first]
    moving = sparse.diags_array(moves.shifts) @ each[links.first]
    logged = np.nan_to_num(np.exp(-1j * np.radians(poses.values[:, YAW])))
    matrix = sparse.vstack([_TURN_WEIGHT * turning, moving, _LOG_WEIGHT * each])
    target = np.concatenate([np.zeros(len(links)), places[links.second] - places[links.first], _LOG_WEIGHT * logged])
    found = -np.degrees(np.angle(spsolve((matrix.conj().T @ matrix).tocsc(), matrix.conj().T @ target)))
    return np.where(travels(poses, links), found, poses.values[:, YAW])
