"""The tracker, for Detectron2's `Instances`."""

from collections import Counter

from detectron2.structures import Instances

from ndft.instances import to_instances, to_supervision
from vantage.detect import tracking
from vantage.media.images import Pixels

__all__ = ["Tracker", "to_supervision"]


class Tracker:
    """As `vantage.detect.tracking.Tracker`. What it returns has `track_ids`."""

    def __init__(self, kind: str = tracking.GROUND, fps: float = 30, threshold: float = 0.5) -> None:
        self._tracker = tracking.Tracker(kind, fps, threshold)

    def __call__(self, found: Instances, image: Pixels) -> Instances:
        return to_instances(self._tracker(to_supervision(found), image), found.image_size)

    def counts(self) -> Counter[int]:
        """Distinct objects by class."""
        return self._tracker.counts()
