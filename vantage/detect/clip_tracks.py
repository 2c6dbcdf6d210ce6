"""A whole clip's tracks. They are settled only at its end, since a later frame can show that two are one object."""

from dataclasses import dataclass

import numpy as np
import supervision as sv

from vantage.detect.tracking import GROUND, Tracker
from vantage.geometry import Camera
from vantage.geometry.corrected import Corrected
from vantage.geometry.flight import correct_flight
from vantage.geometry.ground import Ground
from vantage.geometry.motion import GroundMotion, Shift
from vantage.mapping.flights import COLUMNS, Flight, Placed
from vantage.mapping.sightings import Picture, Sightings
from vantage.media.images import Pixels

_BETTER = 1.1  # a track's picture is taken again when a box is this much better


@dataclass(frozen=True)
class Settled:
    seen: Sightings
    placed: Placed
    corrected: Corrected

    def of_frame(self, frame: int) -> sv.Detections:
        """Its tracked boxes, each with its object's id and class, and with the measures as data."""
        rows = np.arange(*np.searchsorted(self.seen.frames, [frame, frame + 1]))
        rows = rows[self.placed.ids[rows] > 0]
        ids, data = self.placed.ids[rows], dict(zip(COLUMNS, self.placed.measures[rows].T, strict=True))
        labels = np.array([self.placed.things[id_ - 1].label for id_ in ids], np.int64)
        return sv.Detections(self.seen.corners[rows], None, self.seen.scores[rows], labels, ids, data)


class ClipTracks:
    """Give it each frame in turn, and then settle it.

    Args:
        fps: of the frames that it is given.
        for_map: keep each object's picture, and join the tracks of any kind of tracker.
    """

    def __init__(self, name: str, kind: str, fps: float, threshold: float, for_map: bool = False) -> None:
        self._name, self._threshold, self._for_map, self._joins = name, threshold, for_map, for_map or kind == GROUND
        self._tracker, self._motion = Tracker(kind, fps, threshold), GroundMotion()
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
        flight = Flight(self._name, corrected, np.array(times), seen, self._pictures, self._threshold, has_clock)
        return Settled(seen, flight.placed(self._joins), corrected)
