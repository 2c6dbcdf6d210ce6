"""Follow detections from frame to frame, with the `trackers` library."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable

import cv2
import numpy as np
import supervision as sv
from trackers import BoTSORTTracker, SORTTracker

from vantage.detect.merging import survivors
from vantage.errors import choose
from vantage.media.images import Pixels

logging.getLogger("trackers").setLevel(logging.ERROR)  # it warns of each frame that has no texture

_SAME_OBJECT_IOU = 0.6
_LOW_SHARE = 0.5  # boxes down to this share of the threshold may continue a track, though not start one
_MOTION_PX = 640


class Tracker:
    """One clip's tracks. Call it with each frame in turn.

    Args:
        kind: `botsort`, which takes out the camera's motion and keeps tracks through weak detections, or the
            paper's `sort`.
        threshold: the score that starts a track.
    """

    def __init__(self, kind: str = "botsort", fps: float = 30, threshold: float = 0.5) -> None:
        self._kind, self._fps, self._threshold = choose("The tracker", kind, _KINDS), fps, threshold
        self._tracker: BoTSORTTracker | SORTTracker | None = None
        self._votes: dict[int, Counter[int]] = defaultdict(Counter)

    def __call__(self, found: sv.Detections, image: Pixels) -> sv.Detections:
        """The boxes that belong to a track, with its `tracker_id` from 1, and its likeliest class so far."""
        if self._tracker is None:
            self._tracker = self._kind(self._fps, self._threshold, max(1, round(max(image.shape) / _MOTION_PX)))
        uses_frames = isinstance(self._tracker, BoTSORTTracker)
        scores, labels = np.asarray(found.confidence), np.asarray(found.class_id)
        rows = np.flatnonzero(scores >= self._threshold * (_LOW_SHARE if uses_frames else 1))
        # One object may be offered under several classes, and its class may flicker.
        rows = rows[survivors(found.xyxy[rows], scores[rows], _SAME_OBJECT_IOU)]
        offered = sv.Detections(found.xyxy[rows], confidence=scores[rows], class_id=labels[rows], data={"row": rows})
        tracked = self._tracker.update(offered, cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if uses_frames else None)
        ids = np.zeros(len(found), np.int64)
        if len(tracked):
            ids[np.asarray(tracked.data["row"], np.intp)] = np.asarray(tracked.tracker_id) + 1
        rows = rows[ids[rows] > 0]
        for id_, label, score in zip(ids[rows].tolist(), labels[rows].tolist(), scores[rows].tolist(), strict=True):
            self._votes[id_][label] += score
        voted = np.array([self.label(id_) for id_ in ids[rows].tolist()], np.int64)
        return sv.Detections(found.xyxy[rows], confidence=scores[rows], class_id=voted, tracker_id=ids[rows])

    def label(self, track_id: int) -> int:
        """The class with the most score over the whole track."""
        return self._votes[track_id].most_common(1)[0][0]

    def counts(self) -> Counter[int]:
        """Distinct objects by class."""
        return Counter(map(self.label, self._votes))


def _botsort(fps: float, threshold: float, downscale: int) -> BoTSORTTracker:
    return BoTSORTTracker(
        frame_rate=fps,
        track_activation_threshold=threshold,
        high_conf_det_threshold=threshold,
        minimum_iou_threshold_first_assoc=0.1,
        minimum_iou_threshold_second_assoc=0.3,
        minimum_iou_threshold_unconfirmed_assoc=0.15,
        cmc_downscale=downscale,
    )


def _sort(fps: float, threshold: float, downscale: int) -> SORTTracker:
    return SORTTracker(frame_rate=fps, track_activation_threshold=threshold)


_KINDS: dict[str, Callable[[float, float, int], BoTSORTTracker | SORTTracker]] = {"botsort": _botsort, "sort": _sort}
