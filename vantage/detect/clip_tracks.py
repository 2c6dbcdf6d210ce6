"""A whole clip's tracks. They are settled only at its end, since a later frame can show that two are one object."""

from dataclasses import dataclass

import numpy as np
import supervision as sv

from vantage.detect.bridging import Rows
from vantage.detect.thresholds import Thresholds
from vantage.detect.tracking import GROUND, Tracker
from vantage.geometry import Camera
from vantage.geometry.corrected import Corrected
from vantage.geometry.flight import correct_flight
from vantage.geometry.ground import Ground
from vantage.geometry.motion import GroundMotion, Shift
from vantage.mapping.flights import COLUMNS, Flight
from vantage.mapping.sightings import Picture, Sightings
from vantage.mapping.things import Thing
from vantage.media.images import Pixels

_BETTER = 1.1  # a track's picture is taken again when a box is this much better


@dataclass(frozen=True)
class Settled:
    """`things` are by id, from 1."""

    rows: Rows
    things: list[Thing]
    corrected: Corrected

    def of_frame(self, frame: int) -> sv.Detections:
        """Its tracked boxes, each with its object's id and class, and with the measures as data."""
        rows, own = self.rows, slice(*np.searchsorted(self.rows.frames, [frame, frame + 1]))
        labels = np.array([self.things[id_ - 1].label for id_ in rows.ids[own]], np.int64)
        data = dict(zip(COLUMNS, rows.measures[own].T, strict=True))
        return sv.Detections(rows.corners[own], None, rows.scores[own], labels, rows.ids[own], data)


class ClipTracks:
    """Give it each frame in turn, and then settle it.

    Args:
        fps: of the frames that it is given.
        for_map: keep each object's picture, and join the tracks of any kind of tracker.
    """

    def __init__(self, name: str, kind: str, fps: float, threshold: float | Thresholds, for_map: bool = False) -> None:
        self._name, self._for_map, self._joins = name, for_map, for_map or kind == GROUND
        self._tracker, self._motion, self._fps = Tracker(kind, fps, threshold), GroundMotion(), fps
        self._frames: list[tuple[Camera, float, Shift | None, Sightings]] = []
        self._pictures: dict[int, Picture] = {}

    def add(self, found: sv.Detections, image: Pixels, camera: Camera, time_s: float) -> None:
        shift = self._motion(image, camera) if self._joins else None
        seen = self._tracker.offer(found, image, shift, len(self._frames))
        if self._for_map:
            qualities = seen.qualities * np.sqrt(np.abs(seen.corners[:, 2:] - seen.corners[:, :2]).max(axis=1))
            for track, corners, quality in zip(seen.tracks.tolist(), seen.corners, qualities.tolist(), strict=True):
                if quality > _BETTER * self._pictures.get(track, Picture()).quality:
                    self._pictures[track] = Picture.of(corners, quality, image)
        self._frames.append((camera, time_s, shift, seen))

    def settle(self, ground: Ground, has_clock: bool = True) -> Settled:
        """Without a clock the times were only assumed, and give no speeds."""
        cameras, times, shifts, parts = zip(*self._frames, strict=True)
        corrected, seen = correct_flight(cameras, np.array(times), shifts, ground), Sightings.joined(parts)
        flight = Flight(self._name, corrected, np.array(times), seen, self._pictures, has_clock)
        placed = flight.placed(self._joins)
        kept = placed.ids > 0
        rows = Rows(seen.frames[kept], placed.ids[kept], seen.corners[kept], seen.scores[kept], placed.measures[kept])
        return Settled(rows.bridged(shifts, self._fps), placed.things, corrected)
