"""A video's cameras, from its log and from how the ground moves in its picture.

The log knows roughly where the camera is, and the picture exactly how it has moved since a moment ago.
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import uniform_filter1d

from vantage.geometry.adjusting import Belief, Doubt, Links, adjust, unwound
from vantage.geometry.bearings import Moves, pitch_misfits, travels, yaws
from vantage.geometry.camera import Camera, Floats
from vantage.geometry.corrected import Corrected
from vantage.geometry.ground import Ground
from vantage.geometry.motion import POINTS, Shift
from vantage.geometry.poses import EAST, HEIGHT, LEAN, PITCH, ROLL, YAW, Poses

# In the order of a pose's fields: how far off a log is, and the least that this changes in a second.
_OFF = np.array([1.5, 1.5, 1.0, 1.0, 1.0, 2.0, 1.0])
_DRIFT = np.array([0.15, 0.15, 0.1, 0.1, 0.1, 0.1, 0.05])
_MEMORY_S = 4.0  # frames within this share their errors
# Roofs and walls would add up to a drift, so only the direction in which a point moves is really trusted.
_DOUBT = Doubt(0.002, 10)
_LAGS_S = np.arange(-1, 1.001, 0.02)
_LOOSE = _DRIFT * [5, 5, 5, 50, 50, 50, 10]
_STEADY_S = 10.0  # the first guess at a pitch holds for so long
_LAG_TURNS = 3  # a late log draws the picture's cameras after it, which hides a part of its lag
_HELD_S = 1.5
_SWING_DEG = 3.0  # what a pitch or a yaw that is not logged may change by in a second, if the picture does not say


def correct_flight(
    cameras: Sequence[Camera], times: Floats, shifts: Sequence[Shift | None], ground: Ground
) -> Corrected:
    """Frames that lack a position, a height or a lens keep what they have."""
    logged = Poses.of(cameras)
    logged, surface = logged.with_values(_continuous(logged.values, times)), ground.under(logged)
    links = Links.of([(at - one.frames, at, one.points) for at, one in enumerate(shifts) if one], POINTS)
    is_usable = np.isfinite(logged.values[:, :PITCH].sum(axis=1) + logged.focal_px)
    start, links = _first_guess(logged, links[is_usable[links.first] & is_usable[links.second]], times, ground)
    if not len(links):
        return Corrected.of(logged, logged, surface, [])

    frames = np.flatnonzero(np.isfinite(start.values).all(axis=1) & is_usable)
    interval = float(np.median(np.diff(times)))
    off = _OFF * np.sqrt(max(1, min(_MEMORY_S, np.ptp(times)) / interval))
    earlier, later = frames[:-1], frames[1:]
    passed = np.maximum(times[later] - times[earlier], interval)[:, None]

    def fitted(poses: Poses, values: Floats, drift: Floats) -> Poses:
        values = values.copy()
        values[:, YAW] = unwound(values[:, YAW], poses.values[:, YAW])
        is_open = np.isnan(values[earlier] + values[later])
        steps = np.where(is_open, _SWING_DEG, drift) * np.sqrt(passed)
        guessed = np.where(np.isnan(values), start.values, values)
        beliefs = Belief.near(values, off), Belief.alike(guessed, earlier, later, steps)
        return adjust(poses, links, _DOUBT, beliefs, surface)

    # First the picture leads, which shows how late and how rough the log is. Then each gets its due.
    loose, timely, lag = start, logged.values, 0.0
    for _ in range(_LAG_TURNS):
        loose, earlier_lag = fitted(loose, timely, _LOOSE), lag
        timely = _shifted(logged.values, times, lag := _lag(logged.values, loose.values, times, interval))
        if abs(lag - earlier_lag) < 0.05:
            break
    poses = fitted(loose, timely, np.maximum(_DRIFT, _roughness(timely - loose.values, interval)))
    notes = [f"Its log is {abs(lag):.2f} s {'late' if lag > 0 else 'early'}, which is allowed for."] * (abs(lag) > 0.1)
    values = np.where(np.isin(np.arange(len(start)), frames)[:, None], poses.values, logged.values)
    corrected = Corrected.of(logged.with_values(timely), logged.with_values(values), surface, notes)
    if names := sorted({name for frame in frames.tolist() for name in corrected.estimated(frame)}):
        notes.append(f"Its log has no {' or '.join(names)}, so that is estimated from the picture's motion.")
    return corrected


def _continuous(values: Floats, times: Floats) -> Floats:
    """A log that is written for each frame repeats its position until the next fix. Yaw no longer jumps by a turn."""
    values = values.copy()
    known = np.flatnonzero(np.isfinite(values[:, EAST]))
    fresh = known[np.diff(values[known, :HEIGHT], axis=0, prepend=np.inf).any(axis=1)]
    if len(fresh) > 1:
        last = np.searchsorted(fresh, known, "right") - 1
        brief = known[np.diff(times[fresh], append=np.inf)[last] <= _HELD_S]
        for axis in range(HEIGHT):
            values[brief, axis] = np.interp(times[brief], times[fresh], values[fresh, axis])
    for angle in (YAW, ROLL):
        known = np.flatnonzero(np.isfinite(values[:, angle]))
        values[known, angle] = np.unwrap(values[known, angle], period=360)
    return values


def _first_guess(logged: Poses, links: Links, times: Floats, ground: Ground) -> tuple[Poses, Links]:
    """With the angles that the log lacks, where the flight allows it; and the links whose cameras are then whole."""
    values = logged.values.copy()
    if len(links) and np.isnan(values[:, PITCH]).any():
        pitches, misfits = pitch_misfits(logged, links, ground)
        nearby = max(1, round(len(links) * _STEADY_S / max(np.ptp(times), _STEADY_S)))
        best = pitches[uniform_filter1d(misfits, nearby, axis=1).argmin(axis=0)]
        is_open = np.isnan(values[:, PITCH]) & travels(logged, links)
        values[is_open, PITCH] = np.interp(times, times[links.second], best)[is_open]
    poses = logged.with_values(values)
    links = links[np.isfinite(Moves.of(poses, links, ground).misfits)]
    if len(links):
        found, values = yaws(poses, links, Moves.of(poses, links, ground)), values.copy()
        is_wrong = ~(np.abs(unwound(values[:, YAW], found) - found) < 90)
        values[is_wrong, YAW] = found[is_wrong]
        known = np.isfinite(values[:, YAW])
        values[known, YAW] = np.unwrap(values[known, YAW], period=360)
    is_whole = np.isfinite(values).all(axis=1)
    return logged.with_values(values), links[is_whole[links.first] & is_whole[links.second]]


def _shifted(values: Floats, times: Floats, lag: float) -> Floats:
    """What the log says that much later. Beyond its ends it says nothing."""
    moved = np.column_stack([np.interp(times + lag, times, column, np.nan, np.nan) for column in values.T])
    is_inside = (times + lag >= times[0]) & (times + lag <= times[-1])
    if is_inside.sum() > 1:
        edge = np.clip(np.arange(len(times)), *np.flatnonzero(is_inside)[[0, -1]])
        moved = moved[edge] + values - values[edge]
    return np.where(np.isnan(moved), values, moved)


def _lag(logged: Floats, seen: Floats, times: Floats, interval: float) -> float:
    """The delay at which the log's quick changes are most like the picture's, if that is clearly better than none."""

    def mismatch(lag: float) -> float:
        apart = np.nan_to_num(_shifted(logged, times, lag) - seen)[:, :LEAN]
        quick = apart - uniform_filter1d(apart, 2 * max(1, round(2 / interval)) + 1, axis=0, mode="nearest")
        return float(np.log1p((quick / 0.2) ** 2).mean())

    mismatches = list(map(mismatch, _LAGS_S))
    return float(_LAGS_S[np.argmin(mismatches)]) if min(mismatches) < 0.8 * mismatch(0) else 0.0


def _roughness(apart: Floats, interval: float) -> Floats:
    """By how much the log and the picture usually part in a second, for each field."""
    steps = np.ma.masked_invalid(np.abs(np.diff(apart, axis=0)))
    return 1.5 * np.ma.median(steps, axis=0).filled(0) / np.sqrt(interval)
