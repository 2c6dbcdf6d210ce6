"""Photos' cameras, corrected by what overlapping photos share, and anchored to their GPS."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from vantage.errors import abridge
from vantage.geometry.adjusting import Belief, Doubt, Links, adjust, gaps, unwound
from vantage.geometry.bearings import Moves, pitch_misfits, travels, yaws
from vantage.geometry.camera import Camera, Floats
from vantage.geometry.corrected import Corrected
from vantage.geometry.ground import Ground
from vantage.geometry.matching import Features
from vantage.geometry.poses import HEIGHT, PITCH, YAW, Indices, Poses
from vantage.media.images import read_image
from vantage.telemetry import Heights
from vantage.telemetry.photos import read_photo

logger = logging.getLogger(__name__)

_NEAREST, _DIRECTIONS = 32, 6
_POINTS = 40  # of each pair
_DOUBT = Doubt(0.003)
_TAG_DEVIATIONS = np.array([1.5, 1.5, 2.0, 2.0, 0.5, 5.0, 2.0])  # in the order of a pose's fields
_WRONG_YAW_DEG = 20
_KEPT_FINER = 128


def survey_cameras(paths: Sequence[str | Path]) -> list[Camera]:
    """One camera for each photo, in order, made to agree where they overlap. What it corrects is logged.

    A photo that shares nothing with the others keeps its tags' camera.
    """

    def read(path: str | Path) -> tuple[Camera, Features]:
        image, (log, _) = read_image(path), read_photo(Path(path), Heights())
        return Camera.of(log.samples[0].conditions(placed=True), (image.shape[1], image.shape[0])), Features.of(image)

    if not paths:
        return []
    with ThreadPoolExecutor(2) as pool:
        cameras, features = zip(*pool.map(read, paths), strict=True)
    corrected = correct_photos(cameras, features, [Path(path).name for path in paths], Ground())
    for note in corrected.notes:
        logger.warning(note)
    return corrected.poses.cameras(cameras)


def correct_photos(
    cameras: Sequence[Camera], features: Sequence[Features], names: Sequence[str], ground: Ground
) -> Corrected:
    tagged = Poses.of(cameras)
    surface = ground.under(tagged)
    start, links = _first_guess(tagged, _matched(overlapping(tagged, ground), features), ground)
    is_linked = np.isin(np.arange(len(tagged)), [links.first, links.second])
    notes = _unchecked(names, tagged, is_linked)
    if not len(links):
        return Corrected.of(tagged, tagged, surface, notes)

    believed = tagged.values.copy()
    believed[:, YAW] = unwound(believed[:, YAW], start.values[:, YAW])
    believed[np.abs(believed[:, YAW] - start.values[:, YAW]) > _WRONG_YAW_DEG, YAW] = np.nan
    # A barometer knows the change of height far better than it knows how high the ground is.
    steps = np.where(np.arange(len(_TAG_DEVIATIONS)) == HEIGHT, 1.0, np.inf)
    beliefs = Belief.near(believed, _TAG_DEVIATIONS), Belief.alike(believed, links.first, links.second, steps)
    adjusted = adjust(start, links, _DOUBT, beliefs, surface)
    values = np.where(is_linked[:, None], adjusted.values, tagged.values)
    values[:, YAW] += _inherited_turns(tagged.values[:, YAW], values[:, YAW], is_linked)
    poses = tagged.with_values(values)

    before, after = (gaps(one, links, surface) for one in (tagged, poses))
    tags = f", where by their tags they were up to {np.nanmax(before):.1f} m apart" if np.isfinite(before).any() else ""
    notes.append(
        f"Corrected {is_linked.sum()} photos' cameras by {len(links)} overlaps. What they share now agrees to "
        f"{np.nanmedian(after):.1f} m, and in the worst pair to {np.nanmax(after):.1f} m{tags}."
    )
    turned = np.abs(unwound(poses.values[:, YAW] - tagged.values[:, YAW], np.zeros(1)))
    if wrong := [
        f"{names[photo]} ({turned[photo]:.0f}°)" for photo in np.flatnonzero(turned > _WRONG_YAW_DEG).tolist()
    ]:
        notes.append(f"The stated yaw was wrong in {abridge(wrong)}.")
    return Corrected.of(tagged, poses, surface, notes)


def overlapping(poses: Poses, ground: Ground) -> list[tuple[int, int]]:
    """Pairs to match: for each photo, the nearest in each direction that can show the same ground.

    Only the distance counts, since a yaw may be wrong.
    """
    heights = poses.values[:, HEIGHT] - ground.height_m
    half = np.arctan(np.linalg.norm(poses.sizes, axis=1) / 2 / poses.focal_px)
    reach = heights * np.tan(np.minimum(np.radians(90 + np.nan_to_num(poses.values[:, PITCH], nan=-90)) + half, 1.2))
    usable = np.flatnonzero(np.isfinite(poses.values[:, :HEIGHT]).all(axis=1) & (reach > 0))
    if len(usable) < 2:
        return []
    places, pairs = poses.values[usable, :HEIGHT], set()
    distances, nearest = KDTree(places).query(places, min(_NEAREST, len(usable)))
    for own, (apart, others) in enumerate(zip(distances, nearest, strict=True)):
        others = others[(others != own) & (apart < 0.7 * (reach[usable[own]] + reach[usable[others]]))]
        bearings = np.arctan2(*(places[others] - places[own]).T)
        sectors = np.round((bearings - bearings[:1]) * _DIRECTIONS / (2 * np.pi)) % _DIRECTIONS
        chosen = usable[others[np.unique(sectors, return_index=True)[1]]].tolist()
        pairs |= {(min(other, photo), max(other, photo)) for other in chosen for photo in [int(usable[own])]}
    return sorted(pairs)


def _matched(pairs: Sequence[tuple[int, int]], features: Sequence[Features]) -> Links:
    """A pair that fails is tried again with finer features, unless its photos are well joined through others."""
    shared = {(a, b): features[a].shared_with(features[b]) for a, b in pairs}

    def links() -> Links:
        return Links.of([(*pair, points) for pair, points in shared.items() if points is not None], _POINTS)

    quick, finer = links(), lru_cache(_KEPT_FINER)(lambda photo: features[photo].finer())
    groups, counts = quick.groups(len(features)), np.bincount([*quick.first, *quick.second], minlength=len(features))
    for a, b in pairs:
        if shared[a, b] is None and (groups[a] != groups[b] or min(counts[a], counts[b]) < 2):
            shared[a, b] = finer(a).shared_with(finer(b))
    return links()


def _first_guess(tagged: Poses, links: Links, ground: Ground) -> tuple[Poses, Links]:
    """Also the links that suit it. A repeated pattern can match where photos share nothing."""
    values = tagged.values.copy()
    if len(links) and np.isnan(values[:, PITCH]).any():
        pitches, misfits = pitch_misfits(tagged, links, ground)
        is_open = np.isnan(values[:, PITCH]) & travels(tagged, links)
        values[is_open, PITCH] = pitches[np.median(misfits, axis=1).argmin()]
    moves = Moves.of(poses := tagged.with_values(values), links, ground)
    apart = _apart(values, links.first, links.second)
    links = links[(moves.misfits < 0.35) & (np.abs(np.abs(moves.shifts) - apart) < 6 + 0.3 * apart)]
    values = values.copy()
    values[:, YAW] = yaws(poses, links, Moves.of(poses, links, ground))
    is_whole = np.isfinite(values).all(axis=1)
    return tagged.with_values(values), links[is_whole[links.first] & is_whole[links.second]]


def _inherited_turns(stated: Floats, found: Floats, is_linked: NDArray[np.bool_]) -> Floats:
    """A yaw is reversed for a whole line of flight. So is that of an unmatched photo which goes on such a line."""
    turns, is_reversed = np.zeros(len(stated)), np.abs(unwound(found - stated, np.zeros(1))) > 180 - _WRONG_YAW_DEG
    linked = np.flatnonzero(is_linked)
    for photo in np.flatnonzero(~is_linked):
        after = int(np.searchsorted(linked, photo))
        beside = linked[np.array([max(after - 1, 0), min(after, len(linked) - 1)])]
        in_line = beside[np.abs(unwound(stated[beside] - stated[photo], np.zeros(1))) < _WRONG_YAW_DEG]
        turns[photo] = 180 * (len(in_line) > 0 and is_reversed[in_line].all())
    return turns


def _apart(values: Floats, first: Indices, second: Indices) -> Floats:
    return np.linalg.norm(values[second, :HEIGHT] - values[first, :HEIGHT], axis=1)


def _unchecked(names: Sequence[str], tagged: Poses, is_linked: NDArray[np.bool_]) -> list[str]:
    alone = [names[photo] for photo in np.flatnonzero(~is_linked).tolist() if not tagged.lacks(photo)]
    return [f"Nothing in other photos confirms the camera of {abridge(alone)}, so it rests on its tags."] * bool(
        alone and len(names) > 1
    )
