"""From one image's output of a YOLO network to its boxes, as Ultralytics' predictor selects them."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from vantage.detect.merging import survivors

type Array = NDArray[np.float32]
type Decoded = tuple[Array, Array, NDArray[np.int64]]  # corners, scores and labels
type Decoder = Callable[[Array], Decoded]

_LEAST_SCORE = 0.001  # that of Ultralytics' validation
_MOST_BOXES = 300
_IOU, _YOLOV5_IOU = 0.7, 0.45
_FIRST_CANDIDATES = 512


def decode_raw(output: Array, classes: int, is_rotated: bool = False) -> Decoded:
    """(4 + classes + more, N): centre and size, each class's score, then any mask weights, keypoints or angle."""
    ranked, scores, labels = _candidates(output[4 : 4 + classes], output[:4])
    boxes = output[:4, ranked].T
    if not is_rotated:
        corners = _corners(boxes)
        kept = _best(lambda count: survivors(corners[:count], scores[:count], _IOU, labels[:count]), len(scores))
    else:
        angles = output[-1, ranked]
        corners = _enclosing(boxes, angles)
        kept = _best(lambda count: _rotated_survivors(boxes[:count], angles[:count], labels[:count]), len(scores))
    return corners[kept], scores[kept], labels[kept]


def decode_yolov5(output: Array) -> Decoded:
    """(N, 5 + classes): centre and size, the chance of any object, and each class's share of that."""
    output = output[output[:, 4] > _LEAST_SCORE].T
    ranked, scores, labels = _candidates(output[5:] * output[4], output[:4])
    corners = _corners(output[:4, ranked].T)
    kept = _best(lambda count: survivors(corners[:count], scores[:count], _YOLOV5_IOU, labels[:count]), len(scores))
    return corners[kept], scores[kept], labels[kept]


def decode_selected(output: Array, is_rotated: bool = False) -> Decoded:
    """(K, 6 + more), which the graph has selected: corners, score and label. A rotated box has a centre and size."""
    rows = output[(output[:, 4] > _LEAST_SCORE) & np.isfinite(output[:, :6]).all(axis=1)]
    corners = _enclosing(rows[:, :4], rows[:, -1]) if is_rotated else rows[:, :4]
    return corners, rows[:, 4], rows[:, 5].astype(np.int64)


def _candidates(scores: Array, boxes: Array) -> tuple[NDArray[np.intp], Array, NDArray[np.int64]]:
    """Of (classes, N) scores, the columns worth keeping, best first, and the score and label of each one's best."""
    best = scores.max(axis=0)
    kept = np.flatnonzero((best > _LEAST_SCORE) & np.isfinite(boxes).all(axis=0))
    kept = kept[np.argsort(-best[kept], kind="stable")]
    return kept, best[kept], scores[:, kept].argmax(axis=0)


def _best(survivors_among: Callable[[int], NDArray[np.intp]], total: int) -> NDArray[np.intp]:
    """Suppression is quadratic, but no box depends on a worse one: take only as many as it takes to fill the list."""
    count = _FIRST_CANDIDATES
    while len(kept := survivors_among(count)) < _MOST_BOXES and count < total:
        count *= 2
    return kept[:_MOST_BOXES]


def _corners(boxes: Array) -> Array:
    return np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])


def _enclosing(boxes: Array, angles: Array) -> Array:
    sizes = np.abs(boxes[:, 2:])  # YOLO26 may give negative ones
    cos, sin = np.abs(np.cos(angles))[:, None], np.abs(np.sin(angles))[:, None]
    return _corners(np.hstack([boxes[:, :2], sizes * cos + sizes[:, ::-1] * sin]))


def _rotated_survivors(boxes: Array, angles: Array, labels: NDArray[np.int64]) -> NDArray[np.intp]:
    """Of boxes that come best first, those that no better one overlaps.

    The overlap is ProbIoU: one minus the Hellinger distance between the Gaussians with the boxes' moments. Enclosing
    boxes would not do, since those of vehicles that are parked aslant overlap far more than the vehicles.
    """
    from scipy.spatial import KDTree

    boxes = boxes.clip([-np.inf, -np.inf, 0.01, 0.01], None)  # a box without area has no Gaussian
    centres, sizes = boxes[:, :2], boxes[:, 2:]
    reach = sizes.max(axis=1) / 2  # no box whose centre is farther overlaps enough
    places = np.column_stack([centres, labels * 2.0 * reach.max(initial=0)])  # each class is out of the others' reach
    near = KDTree(places).query_ball_point(places, reach)
    own, rival = np.repeat(np.arange(len(boxes)), [len(one) for one in near]), np.concatenate([[], *near]).astype(int)
    own, rival = own[rival < own], rival[rival < own]

    cos, sin = np.cos(angles), np.sin(angles)
    axes = np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1) * sizes[:, None] / math.sqrt(12)
    spreads, volumes = axes @ axes.mT, sizes.prod(axis=1) / 12
    mean, apart = (spreads[own] + spreads[rival]) / 2, (centres[own] - centres[rival])[..., None]
    affinity = np.exp(-(apart * np.linalg.solve(mean, apart)).sum(axis=(1, 2)) / 8)
    affinity *= np.sqrt(volumes[own] * volumes[rival] / np.linalg.det(mean))
    return np.setdiff1d(np.arange(len(boxes)), own[1 - affinity < (1 - _IOU) ** 2])
