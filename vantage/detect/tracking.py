"""Follow detections from frame to frame: over the ground, or with the `trackers` library."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import cv2
import numpy as np
import supervision as sv

from vantage.detect.following import Follower
from vantage.detect.merging import survivors
from vantage.detect.thresholds import Thresholds
from vantage.errors import choose
from vantage.geometry.motion import GroundMotion, Shift
from vantage.mapping.sightings import Ints, Sightings
from vantage.media.images import Pixels

logging.getLogger("trackers").setLevel(logging.ERROR)  # it warns of each frame that has no texture

type _Assign = Callable[[Sightings, Pixels, Shift | None], Ints]  # each box's track from 1, or 0

GROUND = "ground"
_SAME_OBJECT_IOU = 0.6
_LOW_SHARE = 0.5  # boxes down to this share of the threshold may belong to a track, though not make one
_MOTION_PX = 640


class Tracker:
    """One clip's tracks. Call it with each frame in turn.

    Args:
        kind: `ground`, which goes by distance over the ground; `botsort`, which goes by overlap once the camera's
            motion is taken out; or the paper's `sort`.
        threshold: the score that makes a track.
    """

    def __init__(self, kind: str = GROUND, fps: float = 30, threshold: float | Thresholds = 0.5) -> None:
        self._thresholds, self._least = Thresholds.of(threshold), 1 if kind == "sort" else _LOW_SHARE
        self._assign = choose("The tracker", kind, _KINDS)(fps, self._thresholds.usual)
        self._motion = GroundMotion() if kind == GROUND else None
        self._strong, self._ids = Counter[int](), dict[int, int]()
        self._votes: dict[int, Counter[int]] = defaultdict(Counter)

    def __call__(self, found: sv.Detections, image: Pixels) -> sv.Detections:
        """The boxes that belong to a track, with its `tracker_id` from 1, and its likeliest class so far."""
        seen = self.offer(found, image, self._motion(image) if self._motion else None)
        self._strong.update(seen.tracks[seen.is_strong].tolist())
        seen = seen[np.array([not self._motion or self._strong[track] > 1 for track in seen.tracks.tolist()], bool)]
        ids = [self._ids.setdefault(track, len(self._ids) + 1) for track in seen.tracks.tolist()]
        for id_, label, score in zip(ids, seen.labels.tolist(), seen.scores.tolist(), strict=True):
            self._votes[id_][label] += score
        voted = np.array([self.label(id_) for id_ in ids], np.int64)
        return sv.Detections(seen.corners, confidence=seen.scores, class_id=voted, tracker_id=np.array(ids, np.int64))

    def offer(self, found: sv.Detections, image: Pixels, shift: Shift | None, frame: int = 0) -> Sightings:
        """In place of a call, for one who judges the tracks at the clip's end: every box that may belong to one."""
        scores, thresholds = np.asarray(found.confidence), self._thresholds(found.class_id)
        rows = np.flatnonzero(scores >= self._least * thresholds)
        # One object may be offered under several classes, and its class may flicker.
        rows = rows[survivors(found.xyxy[rows], scores[rows], _SAME_OBJECT_IOU)]
        seen = Sightings.of(found.select(rows), image, thresholds[rows])
        tracks = self._assign(seen, image, shift)
        return replace(seen, frames=seen.frames + frame, tracks=tracks)[tracks > 0]

    def label(self, track_id: int) -> int:
        """The class with the most score over the whole track."""
        return self._votes[track_id].most_common(1)[0][0]

    def counts(self) -> Counter[int]:
        """Distinct objects by class."""
        return Counter(map(self.label, self._votes))


def _ground(fps: float, threshold: float) -> _Assign:
    follower = Follower()

    def assign(seen: Sightings, image: Pixels, shift: Shift | None) -> Ints:
        follower.advance(1 / fps, shift.step if shift else None)
        return follower.meet(seen)

    return assign


def _botsort(fps: float, threshold: float) -> _Assign:
    from trackers import BoTSORTTracker

    @cache
    def tracker(downscale: int) -> BoTSORTTracker:
        return BoTSORTTracker(
            frame_rate=fps,
            track_activation_threshold=threshold,
            high_conf_det_threshold=threshold,
            minimum_iou_threshold_first_assoc=0.1,
            minimum_iou_threshold_second_assoc=0.3,
            minimum_iou_threshold_unconfirmed_assoc=0.15,
            cmc_downscale=downscale,
        )

    def assign(seen: Sightings, image: Pixels, shift: Shift | None) -> Ints:
        own = tracker(max(1, round(max(image.shape) / _MOTION_PX)))
        return _ids(seen, threshold, partial(own.update, frame=cv2.cvtColor(image, cv2.COLOR_RGB2BGR)))

    return assign


def _sort(fps: float, threshold: float) -> _Assign:
    from trackers import SORTTracker

    tracker = SORTTracker(frame_rate=fps, track_activation_threshold=threshold)
    return lambda seen, image, shift: _ids(seen, threshold, tracker.update)


def _ids(seen: Sightings, threshold: float, update: Callable[[sv.Detections], sv.Detections]) -> Ints:
    """The library knows one threshold, so each class's scores are scaled to suit it."""
    scores = np.where(seen.thresholds == threshold, seen.scores, seen.scores * threshold / seen.thresholds.clip(1e-9))
    offered = sv.Detections(seen.corners, None, scores.clip(max=1), seen.labels, data={"row": np.arange(len(seen))})
    ids = np.zeros(len(seen), np.int64)
    if len(tracked := update(offered)):
        ids[np.asarray(tracked.data["row"], np.intp)] = np.asarray(tracked.tracker_id) + 1
    return ids


_KINDS: dict[str, Callable[[float, float], _Assign]] = {GROUND: _ground, "botsort": _botsort, "sort": _sort}
