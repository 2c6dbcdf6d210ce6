"""Each view's boxes into one list for the frame, with each object once."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import supervision as sv
from numpy.typing import NDArray

from vantage.detect.planning import Plan
from vantage.detect.spec import ModelSpec
from vantage.detect.thresholds import Thresholds
from vantage.geometry.camera import Floats, Size
from vantage.geometry.views import View

type Rows = Floats  # (N, 6): left, top, right, bottom, score, label

SCORE, LABEL = 4, 5
_SLACK_PX = 8  # two views may disagree by this on which side of their seam an object is
_PART = 0.8
_SURE = 0.6
_SAME_BOX = 0.9
_AT_ONCE = 128
_OUTWARDS = np.array([-1, -1, 1, 1])


def merge_views(spec: ModelSpec, size: Size, plan: Plan, found: Sequence[Sequence[Rows]]) -> Rows:
    """From rows in each view's pixels to rows in the frame's, best first."""
    merged, is_shared = np.empty((0, 6)), np.empty(0, bool)
    for level, (views, boxes) in enumerate(zip(plan, found, strict=True)):
        for view, rows in zip(views, boxes, strict=True):
            rows, is_near = _own(view, rows, size)
            is_near |= _sides(rows) * view.scales[0] > spec.overlap_px / 2
            if level:
                rows = rows[_sides(rows) * _scale_at(plan[level - 1], rows) > _PART * spec.overlap_px]
                is_near, is_whole = np.ones(len(rows), bool), ~_are_parts(merged, rows)
                merged, is_shared = merged[is_whole], is_shared[is_whole]
            merged, is_shared = np.concatenate([merged, rows]), np.concatenate([is_shared, is_near])
    if sum(map(len, plan)) > 1:  # only the boxes that two views may have claimed, since the cost is quadratic
        shared = merged[is_shared]
        kept = survivors(shared[:, :4], shared[:, SCORE], spec.nms_iou, shared[:, LABEL])
        merged = np.concatenate([merged[~is_shared], shared[kept]])
    return merged[np.argsort(-merged[:, SCORE], kind="stable")]


def merge_scales(found: Sequence[Rows], iou: float) -> Rows:
    """One frame's rows from several scales. An object gets the mean of its boxes, and of its best score at each."""
    rows, scale = np.concatenate(found), np.repeat(range(len(found)), list(map(len, found)))
    merged = rows[survivors(rows[:, :4], rows[:, SCORE], iou, rows[:, LABEL])]
    for part, near, weights in votes(merged, rows, iou):
        merged[part, :4] = weights**2 @ rows[near, :4] / (weights**2).sum(axis=1, keepdims=True)
        best = [(weights * (scale[near] == one)).max(axis=1) for one in range(len(found))]
        merged[part, SCORE] = np.mean(best, axis=0)
    return merged[np.argsort(-merged[:, SCORE], kind="stable")]


def votes(kept: Rows, rows: Rows, iou: float) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp], Floats]]:
    """Strip by strip: some of the kept rows, the rows near them, and the latter's scores where a pair is alike."""
    order = np.argsort(kept[:, 0])
    for part in (order[start : start + _AT_ONCE] for start in range(0, len(order), _AT_ONCE)):
        near = np.flatnonzero((rows[:, 2] >= kept[part[0], 0]) & (rows[:, 0] <= kept[part, 2].max()))
        yield part, near, are_same(kept[part], rows[near], iou) * rows[near, SCORE]


def survivors(
    corners: NDArray[np.number], scores: NDArray[np.floating], iou: float, labels: NDArray[np.number] | None = None
) -> NDArray[np.intp]:
    """The indices that non-maximum suppression keeps, best first. With labels, only within each class."""
    sized = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]).astype(np.float64)
    classes = np.zeros(len(sized), np.int32) if labels is None else labels.astype(np.int32)
    kept = cv2.dnn.NMSBoxesBatched(sized, scores.astype(np.float32), classes, 0, iou)  # type: ignore[arg-type]
    return np.asarray(kept).astype(np.intp)


def surest(found: sv.Detections, thresholds: Thresholds) -> sv.Detections:
    """Those that reach their threshold. A box that is offered under two classes counts as the likelier one."""
    scores = np.asarray(found.confidence)
    rows = np.flatnonzero(scores >= thresholds(found.class_id))
    return found.select(rows[survivors(found.xyxy[rows], scores[rows], _SAME_BOX)])


def overlaps(some: Rows, others: Rows) -> Floats:
    """The (some, others) areas that they share."""
    width, height = (
        np.minimum(some[:, axis + 2, None], others[:, axis + 2]) - np.maximum(some[:, axis, None], others[:, axis])
        for axis in (0, 1)
    )
    return np.maximum(width, 0) * np.maximum(height, 0)


def are_same(some: Rows, others: Rows, iou: float) -> NDArray[np.bool_]:
    """For each pair, whether they are of one class and overlap by at least that."""
    shared = overlaps(some, others)
    return (shared >= iou * (areas(some)[:, None] + areas(others) - shared)) & (
        some[:, None, LABEL] == others[:, LABEL]
    )


def areas(rows: Rows) -> Floats:
    return (rows[:, 2:4] - rows[:, :2]).prod(axis=1)


def _own(view: View, rows: Rows, size: Size) -> tuple[Rows, NDArray[np.bool_]]:
    """In the frame's pixels, the boxes centred in the view's core and not cut by its edge; and those near a seam."""
    boxes, pixels = view.to_frame(rows[:, :4].clip(0, view.size * 2)), np.tile(view.scales, 2)
    is_inner = np.not_equal(view.region, (0, 0, *size))
    is_cut = is_inner & ((boxes - view.region) * _OUTWARDS * pixels > -2)
    beyond = (np.tile(boxes[:, :2] + boxes[:, 2:], 2) / 2 - view.core) * _OUTWARDS * pixels
    is_own = ~(is_cut | (beyond > _SLACK_PX)).any(axis=1) & (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
    return np.hstack([boxes, rows[:, 4:]])[is_own], (beyond > -2 * _SLACK_PX).any(axis=1)[is_own]


def _sides(rows: Rows) -> Floats:
    return (rows[:, 2:4] - rows[:, :2]).max(axis=1)


def _scale_at(views: Sequence[View], rows: Rows) -> Floats:
    """That of the finest view that a box reaches into."""
    reaches = overlaps(rows, np.array([view.core for view in views], float)) > 0
    return (reaches * [view.scales[0] for view in views]).max(axis=1)


def _are_parts(small: Rows, large: Rows) -> NDArray[np.bool_]:
    """A view takes a piece of an object that is too large for it for a whole one of that class."""
    is_part = np.zeros(len(small), bool)
    for one in large:
        is_believed = (one[SCORE] > small[:, SCORE]) | (one[SCORE] >= _SURE)
        rivals = np.flatnonzero(is_believed & (small[:, LABEL] == one[LABEL]))
        own = areas(small[rivals])
        is_part[rivals] |= (overlaps(one[None], small[rivals])[0] > _PART * own) & (own < 0.6 * areas(one[None]))
    return is_part
