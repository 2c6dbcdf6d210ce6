"""A distinct object, as the map shows it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from vantage.geometry.camera import Floats
from vantage.mapping.sightings import Picture, Sightings

_RADIUS = math.sqrt(-2 * math.log(0.1))  # in standard deviations: nine in ten lie inside
_RESIZING, _RECOLOURING = 0.25, 25.0


@dataclass(frozen=True)
class Thing:
    """What is unknown is NaN.

    Attributes:
        sources: each clip or photo that shows it, with its id in that clip's tracks.
        votes: its boxes' scores, summed for each class.
        weight: how much its sightings count for, beside another's.
        size_m: the longer and the shorter side of its boxes.
        place: a longitude and a latitude; for one that moves, halfway through its sightings.
        path: (N, 2) likewise, if it moves.
        seen_s: when it was first and last seen, in its first clip.
        lacks, estimated: names of conditions.
    """

    sources: tuple[tuple[str, int], ...]
    votes: dict[int, float]
    score: float
    times_seen: int
    weight: float
    colour: Floats
    size_m: Floats
    place: Floats
    deviation_m: float
    picture: Picture = field(default_factory=Picture)
    speed_m_s: float = math.nan
    path: Floats | None = None
    seen_s: tuple[float, float] = (math.nan, math.nan)
    lacks: tuple[str, ...] = ()
    estimated: tuple[str, ...] = ()

    @classmethod
    def of(cls, source: tuple[str, int], seen: Sightings, sizes: Floats, place: Floats, deviation_m: float) -> Self:
        """From its boxes, and their (N, 2) sizes in metres."""
        votes, weights = dict[int, float](), seen.qualities + 1e-6
        for label, vote in zip(seen.labels.tolist(), seen.scores.tolist(), strict=True):
            votes[label] = votes.get(label, 0) + vote
        sized = weights * (is_sized := np.isfinite(sizes[:, 0]))
        size = sized[is_sized] @ np.sort(sizes[is_sized])[:, ::-1] / sized.sum() if sized.any() else np.full(2, np.nan)
        colour, score = weights @ seen.colours / weights.sum(), float(seen.scores.max())
        return cls((source,), votes, score, len(seen), float(weights.sum()), colour, size, place, deviation_m)

    @property
    def label(self) -> int:
        return max(self.votes, key=self.votes.__getitem__)

    @property
    def error_m(self) -> float:
        return _RADIUS * self.deviation_m

    @property
    def is_placed(self) -> bool:
        return bool(np.isfinite(self.place).all())

    @property
    def look(self) -> Floats:
        """For `unlike`."""
        return np.array(
            [
                self.label,
                math.log(self.size_m[0] + 0.01) / _RESIZING,
                *self.colour / _RECOLOURING,
                self.weight / self.times_seen,
            ]
        )


def unlike(some: Floats, others: Floats) -> Floats:
    """How unlikely it is that two (..., 6) looks are one object's, as a negative logarithm."""
    apart = some - others
    is_whole = np.minimum(some[..., 5], others[..., 5]) > 0.08  # or one has only been seen at the frame's edge
    size = np.nan_to_num(apart[..., 1]) ** 2 / np.where(is_whole, 2, 10)
    return 0.7 * (apart[..., 0] != 0) + size + np.log1p((apart[..., 2:5] ** 2).mean(axis=-1))


def merged(things: Sequence[Thing]) -> Thing:
    """One still object, from several views of it. They share some of their errors, so its own is just the least."""
    first, weights = things[0], np.array([min(thing.weight, 1) for thing in things])
    if len(things) == 1:
        return first
    offsets = np.array([(thing.place - first.place + 180) % 360 - 180 for thing in things])
    deviations = np.array([thing.deviation_m for thing in things])
    spans = np.array([thing.seen_s for thing in things if thing.sources[0][0] == first.sources[0][0]])
    return replace(
        first,
        sources=tuple(source for thing in things for source in thing.sources),
        votes={label: sum(one.votes.get(label, 0) for one in things) for thing in things for label in thing.votes},
        score=max(thing.score for thing in things),
        times_seen=sum(thing.times_seen for thing in things),
        weight=sum(thing.weight for thing in things),
        size_m=np.average([thing.size_m for thing in things], axis=0, weights=weights),
        place=first.place + np.average(offsets, axis=0, weights=weights / deviations**2),
        deviation_m=float(deviations.min()),
        picture=max(thing.picture for thing in things),
        seen_s=(float(spans.min()), float(spans.max())),
        estimated=tuple(sorted({name for thing in things for name in thing.estimated})),
    )


def known(value: float, name: str = "") -> float | None:
    """A value of that name for a file: to the centimetre, or None."""
    return round(float(value), 7 if name in ("longitude", "latitude") else 2) if math.isfinite(value) else None
