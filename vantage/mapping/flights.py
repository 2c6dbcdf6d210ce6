"""A clip's tracks, put on the ground and joined into distinct objects."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray

from vantage.geometry import earth
from vantage.geometry.camera import Floats
from vantage.geometry.corrected import Corrected
from vantage.mapping.joining import across_gaps, across_visits
from vantage.mapping.paths import Path
from vantage.mapping.sightings import Ints, Picture, Sightings, rows_by
from vantage.mapping.standing import Standing
from vantage.mapping.things import Thing, merged

COLUMNS = ("width_m", "height_m", "longitude", "latitude", "error_m", "speed_m_s")
_BRIEF_S = 0.35  # a shorter track does not show whether its object moves
_PATH_M = 0.2
_EVIDENCE_S, _LEAST_BOXES, _STRONG_SHARE, _CUT_WEIGHT = 0.2, 1.2, 0.5, 0.2


@dataclass(frozen=True)
class Placed:
    """
    Attributes:
        ids: each sighting's object, from 1 in order of appearance. 0 is none.
        measures: each sighting's COLUMNS.
        things: by id, from 1.
    """

    ids: Ints
    measures: Floats
    things: list[Thing]


@dataclass(frozen=True)
class Flight:
    """`times` are its frames'."""

    name: str
    corrected: Corrected
    times: Floats
    seen: Sightings
    pictures: Mapping[int, Picture]
    has_clock: bool = True

    def placed(self, joins: bool = True) -> Placed:
        seen, standing = self.seen, Standing.of(self.corrected, self.seen.frames, self.seen.corners)
        measures = np.full((len(seen), len(COLUMNS)), np.nan)
        measures[:, :2] = standing.sizes
        tracks = rows_by(seen.tracks)
        if joins:
            tracks = self._across_gaps(tracks, standing)
        tracks = sorted((rows for rows in tracks if not joins or self._is_real(rows)), key=lambda rows: rows[0])
        things = [self._thing(rows, standing, measures) for rows in tracks]
        groups = across_visits(things, within_clips=True) if joins else [[index] for index in range(len(things))]
        ids, objects = np.zeros(len(seen), np.int64), []
        for id_, group in enumerate(groups, 1):
            objects.append(replace(merged([things[index] for index in group]), sources=((self.name, id_),)))
            ids[rows := np.concatenate([tracks[index] for index in group])] = id_
            if objects[-1].path is None:
                measures[rows, 2:5] = *objects[-1].place, objects[-1].error_m
        if not self.has_clock:
            measures[:, 5], objects = (
                np.nan,
                [replace(one, speed_m_s=np.nan, seen_s=(np.nan, np.nan)) for one in objects],
            )
        return Placed(ids, measures, objects)

    def _across_gaps(self, tracks: list[Ints], standing: Standing) -> list[Ints]:
        tracks = [rows for rows in tracks if len(rows) > 1 or self._is_strong[rows[0]]]
        is_placed = [bool(np.isfinite(standing.places[rows[[0, -1]]]).all()) for rows in tracks]
        placed, others = (
            [rows for rows, one in zip(tracks, is_placed, strict=True) if one == wanted] for wanted in (True, False)
        )
        if not placed:
            return tracks
        looks = [Thing.of(("", 0), self.seen[rows], standing.sizes[rows], np.zeros(2), 0).look for rows in placed]
        owners = across_gaps([self._path(rows, standing)[1] for rows in placed], np.array(looks))
        return [np.sort(np.concatenate([placed[index] for index in group])) for group in rows_by(owners)] + others

    def _is_real(self, rows: Ints) -> bool:
        """A detector's mistakes are weak, brief, and often at the frame's edge."""
        weights, is_strong = np.where(self.seen.is_cut[rows], _CUT_WEIGHT, 1), self._is_strong[rows]
        least = min(len(self.times) / 2, max(_LEAST_BOXES, _EVIDENCE_S / self._interval))
        return bool(weights @ is_strong >= max(least, _STRONG_SHARE * weights.sum()))

    @cached_property
    def _is_strong(self) -> NDArray[np.bool_]:
        return self.seen.is_strong

    @property
    def _interval(self) -> float:
        return max(float(self.times[-1] - self.times[0]) / max(1, len(self.times) - 1), 1e-3)

    def _path(self, rows: Ints, standing: Standing) -> tuple[Ints, Path]:
        """Of the rows that have a place, and those rows."""
        rows = rows[np.isfinite(standing.places[rows, 0])]
        frames, weights = self.seen.frames[rows], np.where(self.seen.is_cut[rows], 0.03, self.seen.scores[rows] + 0.1)
        length = float(np.average(standing.sizes[rows].max(axis=1), weights=weights))
        return rows, Path.of(frames, self.times[frames], standing.places[rows], weights, length, self._interval)

    def _thing(self, rows: Ints, standing: Standing, measures: Floats) -> Thing:
        """Also fills in those rows' measures."""
        seen, origin = self.seen[rows], self.corrected.poses.origin
        thing = replace(
            Thing.of((self.name, 0), seen, standing.sizes[rows], np.full(2, np.nan), np.nan),
            picture=max(self.pictures.get(track, Picture()) for track in set(seen.tracks.tolist())),
            seen_s=(float(self.times[seen.frames[0]]), float(self.times[seen.frames[-1]])),
            estimated=tuple(self.corrected.estimated(seen.frames[0])),
        )
        if np.isnan(standing.places[rows, 0]).all():
            return replace(thing, lacks=tuple(self.corrected.poses.lacks(seen.frames[0]) or ["ground"]))
        rows, path = self._path(rows, standing)
        whole = path.times[~self.seen.is_cut[rows]]
        is_timed, weights = len(whole) and np.ptp(whole) >= _BRIEF_S, path.weights / standing.errors[rows] ** 2
        thing = replace(thing, deviation_m=float(np.average(standing.errors[rows], weights=weights)))
        if path.is_still(float(self.corrected.angles_deg[seen.frames[0]])):
            measures[rows, 5] = speed = 0.0 if is_timed else np.nan
            return replace(
                thing, place=earth.to_degrees(origin, np.average(path.places, axis=0, weights=weights)), speed_m_s=speed
            )
        places = earth.to_degrees(origin, path.places)
        measures[rows, 2:] = np.column_stack(
            [places, thing.error_m / thing.deviation_m * standing.errors[rows], path.speeds]
        )
        line = shapely.get_coordinates(shapely.linestrings(path.places).simplify(_PATH_M))
        speed = float(np.quantile(path.speeds, 0.5, weights=path.weights / path.doubts, method="inverted_cdf"))
        return replace(thing, place=places[len(places) // 2], speed_m_s=speed, path=earth.to_degrees(origin, line))
