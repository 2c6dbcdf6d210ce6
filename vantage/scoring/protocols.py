"""Each benchmark's scoring rules. docs/scoring.md states them in words."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from vantage.errors import choose
from vantage.scoring.boxes import BoxTable, Flags, Floats, Ints, Truth, pairs, ranks, spans, strictly_inside

MAX_DETECTIONS = 500
METRICS = {"AP": None, "AP50": 0.5, "AP70": 0.7, "AP75": 0.75}
_TEN_THRESHOLDS = tuple(np.linspace(0.5, 0.95, 10).tolist())  # spelt as in pycocotools, to the last bit


@dataclass(frozen=True)
class Protocol:
    """
    Attributes:
        select: the ignore rule and the cap. It returns what is left to match, where a region that
            remains is a crowd box of every class.
        integrate: the area under a curve, from the recall and the precision envelope at each true
            positive.
        weights_by_images: the mean weights each class by the images that hold it, instead of equally.
        headline: the metric that the benchmark publishes.
    """

    name: str
    select: Callable[[Truth, BoxTable], tuple[Truth, BoxTable]]
    integrate: Callable[[Floats, Floats], float]
    weights_by_images: bool = False
    headline: str = "AP"
    thresholds: tuple[float, ...] = _TEN_THRESHOLDS

    def levels(self, metric: str) -> list[int]:
        """Which thresholds the metric is a mean over."""
        return [index for index, iou in enumerate(self.thresholds) if METRICS[metric] in (None, round(iou, 2))]


def _at_101_recalls(recall: Floats, envelope: Floats) -> float:
    return float(np.append(envelope, 0)[np.searchsorted(recall, np.linspace(0, 1, 101))].mean())


def _whole_envelope(recall: Floats, envelope: Floats) -> float:
    return float((np.diff(recall, prepend=0) * envelope).sum())


def _best_of_each(detections: BoxTable, keys: Ints, cap: int) -> BoxTable:
    order = np.lexsort((-detections.score, keys))
    return detections[order[ranks(keys[order]) < cap]]


def coco(cap: int = MAX_DETECTIONS) -> Protocol:
    """pycocotools' rules, with room for that many detections of each class in an image."""

    def select(truth: Truth, detections: BoxTable) -> tuple[Truth, BoxTable]:
        return truth, _best_of_each(detections, detections.frame * truth.classes + detections.label, cap)

    return Protocol("coco", select, _at_101_recalls)


def _select_uavdt(truth: Truth, detections: BoxTable) -> tuple[Truth, BoxTable]:
    dropped = np.zeros(len(detections), bool)
    for rows, regions in pairs(detections.frame, truth.regions.frame):
        dropped[rows[strictly_inside(detections.xywh[rows], truth.regions.xywh[regions])]] = True
    return replace(truth, regions=BoxTable.from_rows([])), detections[~dropped]


def _select_visdrone(truth: Truth, detections: BoxTable) -> tuple[Truth, BoxTable]:
    objects, crowds, detections = (
        boxes[~_half_covered(boxes, truth.regions)] for boxes in (truth.objects, truth.crowds, detections)
    )
    left = replace(truth, objects=objects, crowds=crowds, regions=BoxTable.from_rows([]))
    return left, _best_of_each(detections, detections.frame, MAX_DETECTIONS)


def _half_covered(boxes: BoxTable, regions: BoxTable) -> Flags:
    """Which boxes have half their area or more under the union of their frame's regions."""
    covered = np.zeros(len(boxes), bool)
    order = np.argsort(boxes.frame, kind="stable")
    frames, starts = np.unique(regions.frame, return_index=True)
    for first, last, painted in zip(
        *spans(boxes.frame[order], frames), np.split(regions.xywh, starts[1:]), strict=False
    ):
        rows = order[first:last]
        xywh = boxes.xywh[rows]
        # The mask needs one cell between each pair of edges, not one a pixel.
        cells, shares = [], []
        for axis in (0, 1):
            low, high = painted[:, axis], painted[:, axis] + painted[:, axis + 2]
            edges = np.unique([low, high])
            cells.append((low[:, None] <= edges[:-1]) & (edges[1:] <= high[:, None]))
            shares.append(np.diff(edges.clip(xywh[:, axis, None], (xywh[:, axis] + xywh[:, axis + 2])[:, None])))
        area = ((shares[0] @ (cells[0].T @ cells[1])) * shares[1]).sum(axis=1)
        covered[rows] = (area > 0) & (2 * area >= xywh[:, 2] * xywh[:, 3])
    return covered


PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        coco(),
        Protocol("uavdt", _select_uavdt, _whole_envelope, headline="AP70"),
        Protocol("visdrone", _select_visdrone, _whole_envelope, weights_by_images=True),
    )
}


def named_protocol(name: str, detections_per_image: int = MAX_DETECTIONS) -> Protocol:
    """COCO's cap is raised for a model that gives more boxes."""
    return choose("TEST.PROTOCOL", name, PROTOCOLS | {"coco": coco(max(detections_per_image, MAX_DETECTIONS))})
