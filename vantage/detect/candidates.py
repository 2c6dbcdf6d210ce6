"""From a one-stage network's best candidates to its detections."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from vantage.detect.detector import Found
from vantage.detect.merging import Rows, survivors, votes

_VOTING_IOU = 0.6

type _Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Selection:
    """Suppression within each class, after which a box is the mean of the candidates that nearly match it.

    Attributes:
        offered, most: the candidates that the network gives, and the most detections, for each megapixel.
    """

    least_score: float
    nms_iou: float
    offered: int
    most: int

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        heads, offered = config["MODEL"]["ROI_HEADS"], config["MODEL"]["RPN"]["PRE_NMS_TOPK_TEST"]
        return cls(
            heads["SCORE_THRESH_TEST"], heads["NMS_THRESH_TEST"], offered, config["TEST"]["DETECTIONS_PER_IMAGE"]
        )

    def __call__(self, boxes: _Floats, scores: _Floats, labels: NDArray[np.integer]) -> Found:
        """For (B, K, 4), (B, K) and (B, K)."""
        return Found.padded(list(map(self.of_image, boxes, scores, labels, strict=True)))

    def of_image(
        self, boxes: _Floats, scores: _Floats, labels: NDArray[np.integer]
    ) -> tuple[_Floats, _Floats, NDArray[np.int64]]:
        offered, most = np.flatnonzero(scores > self.least_score), self.most * math.ceil(len(scores) / self.offered)
        rows: Rows = np.column_stack([boxes[offered], scores[offered], labels[offered]]).astype(np.float64)
        kept = rows[survivors(rows[:, :4], rows[:, 4], self.nms_iou, rows[:, 5])[:most]]
        for part, near, weights in votes(kept, rows, _VOTING_IOU):
            kept[part, :4] = weights @ rows[near, :4] / weights.sum(axis=1, keepdims=True)
        return kept[:, :4].astype(np.float32), kept[:, 4].astype(np.float32), kept[:, 5].astype(np.int64)
