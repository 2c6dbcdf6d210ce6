"""Which tracks are one object: across a short gap by its motion, and on a later visit by its place among the others."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from vantage.geometry import earth
from vantage.geometry.camera import Floats
from vantage.mapping.paths import Path
from vantage.mapping.sightings import Ints, rows_by
from vantage.mapping.things import Thing, unlike

_GAP_S = 6.0
_MOST_COST = 7.5
_SWERVE = 0.3  # the share of its speed by which a velocity may change in a second

_BATCH_S, _COMPANY_S = 2.0, 4.0
_GAIN = 4.5  # what a perfect match is worth, as a logarithm
_VOTERS, _NEAREST = 40, 6
_MOST_SHIFT_M = 10.0


def across_gaps(paths: Sequence[Path], looks: Floats) -> Ints:
    """For each track, the first one of its object."""
    count = len(paths)
    ends = [
        np.array([[p.times[at], *p.places[at], *p.velocities[at], p.doubts[at], p.length_m] for p in paths])
        for at in (-1, 0)
    ]
    order = np.argsort(ends[1][:, 0], kind="stable")
    starts, pairs = ends[1][order, 0], []
    for track, end in enumerate(ends[0]):
        later = order[slice(*np.searchsorted(starts, [end[0], end[0] + _GAP_S], "right"))]
        costs = _leap(end, ends[1][later]) + unlike(looks[track], looks[later])
        pairs += [(costs[row], track, later[row]) for row in np.flatnonzero(costs < _MOST_COST)]
    before, is_continued = np.arange(count), np.zeros(count, bool)
    for _, track, following in sorted(pairs):
        if not is_continued[track] and before[following] == following:
            before[following], is_continued[track] = track, True
    for track in order:
        before[track] = before[before[track]]
    return before


def _leap(end: Floats, starts: Floats) -> Floats:
    """How unlikely it is that an object got from the one to each of the others."""
    gaps, doubts = starts[:, :1] - end[0], np.hypot(starts[:, 5:6], 0.2)
    share = doubts**2 / (doubts**2 + end[5] ** 2 + 0.04)
    velocity = share * end[3:5] + (1 - share) * starts[:, 3:5]
    swerve = (_SWERVE * np.linalg.norm(velocity, axis=1, keepdims=True) + 0.1) * np.sqrt(gaps + 0.5)
    near = 0.3 + 0.15 * np.maximum(end[6], starts[:, 6:])
    variance = near**2 + gaps**2 * (doubts**2 * (1 - share) + swerve**2 / 4)
    miss = ((starts[:, 1:3] - end[1:3] - gaps * velocity) ** 2 / variance).sum(axis=1) / 2
    change = ((starts[:, 3:5] - end[3:5]) ** 2 / (doubts**2 + end[5] ** 2 + swerve**2)).sum(axis=1) / 2
    return miss + change + np.log(variance / near**2)[:, 0]


def across_visits(things: Sequence[Thing], within_clips: bool) -> list[list[int]]:
    """The things that are one object, by index. Only still ones that have a place are ever joined.

    A later visit is off by metres, which is more than parked cars are apart, but by the same for all that it sees at
    once. So its objects first agree on a shift, by their pattern and their looks.

    Args:
        within_clips: also join those of one clip that were not seen at the same time.
    """
    still = np.flatnonzero([thing.is_placed and thing.path is None for thing in things])
    owners = np.arange(len(things))
    if len(still) > 1:
        owners[still] = still[_Visits([things[index] for index in still.tolist()], within_clips).owners()]
    return [rows.tolist() for rows in rows_by(owners)]


class _Visits:
    def __init__(self, things: Sequence[Thing], within_clips: bool) -> None:
        self._places = earth.to_metres(things[0].place, [thing.place for thing in things])
        self._looks, self._deviations = (
            np.array([getattr(one, name) for one in things]) for name in ("look", "deviation_m")
        )
        self._near = np.array([0.3 + 0.12 * thing.size_m[0] for thing in things]) * np.where(
            self._looks[:, 5] > 0.08, 1, 1.6
        )
        names = {name: None for thing in things for name, _ in thing.sources[:1]}
        numbers = {name: number for number, name in enumerate(names)}
        self._clips = np.array([numbers[thing.sources[0][0]] for thing in things])
        self._first, self._last = np.nan_to_num([thing.seen_s for thing in things]).T
        self._within_clips = within_clips
        # Of each object so far, in the row of its first thing: where, and when last.
        self._anchors, self._latest = np.full_like(self._places, np.nan), np.column_stack([self._clips, self._last])

    def owners(self) -> Ints:
        owners = np.arange(len(self._places))
        for clip in rows_by(self._clips):
            shift, firsts = np.zeros(2), self._first[clip]
            for rows in rows_by((firsts // _BATCH_S).astype(np.int64)):
                batch, (begin, end) = clip[rows], (firsts[rows].min(), firsts[rows].max())
                company = clip[(firsts >= begin - _COMPANY_S) & (firsts <= end + _COMPANY_S)]
                shift = self._match(batch, company, shift, owners)
        return owners

    def _match(self, batch: Ints, company: Ints, earlier: Floats, owners: Ints) -> Floats:
        """Give the batch its owners. Returns the shift that it and its company agree on."""
        low, high = self._places[company].min(axis=0) - _MOST_SHIFT_M, self._places[company].max(axis=0) + _MOST_SHIFT_M
        known = np.flatnonzero(((self._anchors >= low) & (self._anchors <= high)).all(axis=1))
        known = known[(self._clips[known] != self._clips[batch[0]]) | self._within_clips]
        shift, taken = np.zeros(2), set()
        if len(known):
            tree, voters = KDTree(self._anchors[known]), company[:: -(-len(company) // _VOTERS)]
            others, gains = self._gains(voters, np.zeros((1, 2)), tree, known, np.inf)
            offsets = (self._places[voters, None] - self._anchors[others[0]])[gains[0] > 0]
            shifts = np.array([np.zeros(2), earlier, *offsets[np.linalg.norm(offsets, axis=1) < _MOST_SHIFT_M]])
            support = self._gains(voters, shifts, tree, known)[1].max(axis=2).clip(0).sum(axis=1)
            doubt = (shifts**2).sum(axis=1) / (4 * np.median(self._deviations[voters]) ** 2) + 1.5
            shift = shifts[(support - np.minimum(doubt, ((shifts - earlier) ** 2).sum(axis=1))).argmax()]

            (others,), (gains,) = self._gains(batch, shift[None], tree, known)
            for row, column in zip(
                *np.unravel_index(np.argsort(-gains, axis=None)[: (gains > 0).sum()], gains.shape), strict=True
            ):
                thing, other = batch[row], others[row, column]
                is_free = tuple(self._latest[other]) < (self._clips[thing], self._first[thing])
                if thing not in taken and is_free:
                    owners[thing] = other
                    self._latest[other] = self._clips[thing], self._last[thing] if self._within_clips else np.inf
                    taken.add(thing)
        new = batch[owners[batch] == batch]
        self._anchors[new] = self._places[new] - shift
        return shift

    def _gains(self, things: Ints, shifts: Floats, tree: KDTree, known: Ints, slack: float = 1) -> tuple[Ints, Floats]:
        """(shifts, things, some) objects near each thing under each shift, and what matching them is worth."""
        apart, nearest = tree.query(self._places[things] - shifts[:, None], range(1, min(_NEAREST, len(known)) + 1))
        others, own = known[nearest], things[:, None]
        near = slack * np.maximum(self._near[own], self._near[others])
        gains = _GAIN - (apart / near) ** 2 / 2 - unlike(self._looks[own], self._looks[others])
        is_earlier = (self._clips[others] < self._clips[own]) | (self._last[others] < self._first[own])
        return others, np.where(is_earlier, gains, -1)
