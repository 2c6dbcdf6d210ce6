"""Where each pixel of a frame was in another, and how far that can be trusted."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from vantage.media.images import Pixels

type Field = NDArray[np.float32]
type Estimator = Callable[[Any, Any, bool], Any]

ON_PLANE, BORDER, OFF_PLANE, ADRIFT, UNSEEN = range(5)
_CONSISTENT_PX, _LOST_PX = 1.5, 14
_CUT = 0.6
_CHANGED_LEVELS = 20
_PARALLAX_PX, _SPILL_PX = 2.5, 15
_KEYFRAME_SHARE = 0.025  # of the frame's longer side
_THUMBNAIL_PX = 160


def _dis(first: Any, second: Any, fine: bool) -> Any:
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    flow.setFinestScale(0 if fine else 1)
    flow.setPatchStride(4)
    flow.setGradientDescentIterations(12)
    flow.setVariationalRefinementIterations(3)
    return flow.calc(first, second, None)  # type: ignore[call-overload]


def _farneback(first: Any, second: Any, fine: bool) -> Any:
    return cv2.calcOpticalFlowFarneback(first, second, None, 0.5, 4, 15, 3, 5, 1.2, 0)


ESTIMATORS: dict[str, Estimator] = {"dis": _dis, "farneback": _farneback}
_SMALLEST_PX = 64  # OpenCV's DIS needs room for a few patches at half size


@dataclass(frozen=True)
class Motion:
    """For each pixel of the target.

    Attributes:
        places: (H, W, 2), its x and y in the source.
        doubt: (H, W, 2), by how much a trip there and back misses it; 0 where that is little.
        lost: the trip misses by far, or the source looks different there.
        relief: ON_PLANE if it moves with the plane that fills most of the picture; if it is well inside what
            does not, OFF_PLANE, or ADRIFT where the flow is in doubt; UNSEEN if the source does not reach there;
            and otherwise BORDER.
    """

    places: Field
    doubt: Field
    lost: NDArray[np.bool_]
    relief: NDArray[np.uint8]


def find_motion(source: Pixels, target: Pixels, estimator: Estimator = _dis) -> Motion:
    """A homography takes out the camera's own move first, which leaves the flow little to find."""
    before, after = to_grey(source), to_grey(target)
    if before.shape != after.shape or min(after.shape) < _SMALLEST_PX:
        nowhere = np.zeros((*after.shape, 2), np.float32)
        return Motion(nowhere, nowhere, np.ones(after.shape, bool), np.full(after.shape, UNSEEN, np.uint8))
    grid, homography = _grid(after.shape), _homography(before, after, estimator)
    # Where the source has nothing, the target stands in, or the border would drag the flow.
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    aligned = cv2.warpPerspective(before, homography, after.shape[::-1], after.copy(), flags, cv2.BORDER_TRANSPARENT)
    backward = estimator(after, aligned, True)
    doubt, miss = _round_trip(backward, estimator(aligned, after, False))
    places = np.asarray(cv2.perspectiveTransform(grid + backward, homography), np.float32)

    lost = (miss > _LOST_PX) | (_change(sample(before, places), after) > _CHANGED_LEVELS)
    lost |= lost.mean() > _CUT  # what is left of another scene matches by chance
    is_off = (np.hypot(backward[..., 0], backward[..., 1]) > _PARALLAX_PX).view(np.uint8)
    # Flow spills over the edge of what stands up or moves, so only the inside counts, where the flow holds.
    relief = is_off + np.asarray(cv2.erode(is_off, np.ones((_SPILL_PX, _SPILL_PX), np.uint8)), np.uint8)
    is_doubted = lost | (miss > _CONSISTENT_PX)
    relief[is_doubted] = np.where(relief[is_doubted] == OFF_PLANE, ADRIFT, BORDER)
    relief[sample(np.ones_like(before), places) == 0] = UNSEEN
    return Motion(places, doubt * (miss > _CONSISTENT_PX)[..., None], lost, relief)


def pick_keyframes(images: Iterable[Pixels]) -> list[bool]:
    """The first frame, and each by which the picture has moved on enough. Every link of a chain adds error."""
    keys: list[bool] = []
    key = None
    for image in images:
        size = np.multiply(image.shape[1::-1], _THUMBNAIL_PX / max(image.shape)).round().clip(_SMALLEST_PX // 2)
        small = cv2.resize(to_grey(image), size.astype(int).tolist(), interpolation=cv2.INTER_AREA)
        flow = _dis(small, key, False)[::4, ::4] if key is not None and key.shape == small.shape else None
        keys.append(
            flow is None or bool(np.percentile(np.linalg.norm(flow, axis=2), 90) >= _KEYFRAME_SHARE * _THUMBNAIL_PX)
        )
        key = small if keys[-1] else key
    return keys


def sample[T: np.generic](values: NDArray[T], places: Field) -> NDArray[T]:
    """Bilinear, and 0 outside."""
    return cv2.remap(values, places, None, cv2.INTER_LINEAR)  # type: ignore[arg-type, return-value]


def _homography(before: Any, after: Any, estimator: Estimator) -> NDArray[np.float64]:
    """From the target's pixels to the source's."""
    before, after = cv2.pyrDown(before), cv2.pyrDown(after)
    backward = estimator(after, before, False)
    sure = _round_trip(backward, estimator(before, after, False))[1][::6, ::6] < 1
    if sure.sum() < 20:
        return np.eye(3)
    points = _grid(after.shape)[::6, ::6][sure]
    found = cv2.findHomography(2 * points, 2 * (points + backward[::6, ::6][sure]), cv2.RANSAC, 3)[0]
    return np.eye(3) if found is None else np.asarray(found, np.float64)


def _change(expected: Any, seen: Any) -> Any:
    """In grey levels. An edge that is a pixel off is no change, and nor is another exposure."""
    seen = seen + np.median(expected[::8, ::8].astype(np.float32) - seen[::8, ::8])
    darkest, brightest = (extreme(expected, np.ones((3, 3), np.uint8)) for extreme in (cv2.erode, cv2.dilate))
    return cv2.blur(np.maximum(darkest - seen, seen - brightest).clip(0), (5, 5))


def _round_trip(there: Field, back: Field) -> tuple[Field, Field]:
    miss = there + sample(back, _grid(there.shape[:2]) + there)
    return miss, np.hypot(miss[..., 0], miss[..., 1])


@lru_cache(maxsize=4)
def _grid(shape: tuple[int, ...]) -> Field:
    return np.dstack(list(np.indices(shape, dtype=np.float32)[::-1]))


def to_grey(image: Pixels) -> Any:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
