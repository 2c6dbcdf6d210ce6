"""Detections drawn on a frame."""

from collections import Counter
from collections.abc import Sequence

import cv2
import numpy as np
import supervision as sv

from vantage.media.captions import Colour, add_legend, paste, tag, text_size
from vantage.media.images import Pixels

_PALETTE = (
    *("#ffe119", "#00e5ff", "#ff3cf0", "#ff7a00", "#3cff5a", "#ff3b3b"),
    *("#5b8cff", "#c8ff80", "#c9a0ff", "#ffb3c1", "#00b894", "#ffffff"),
)
_MAX_LABELS = 12
_CELL_PX = 4


def draw(image: Pixels, found: sv.Detections, classes: Sequence[str]) -> Pixels:
    """One colour a class, or a track, which shows its id. A label that would cover another is left out."""
    drawn, size = image.copy(), text_size(image)
    labels, boxes = np.asarray(found.class_id).tolist(), found.xyxy.round().astype(int).tolist()
    if is_tracked := found.tracker_id is not None:
        keys = np.asarray(found.tracker_id).tolist()
        texts = [
            f"{id_} {classes[label]}" if len(keys) <= _MAX_LABELS else str(id_)
            for id_, label in zip(keys, labels, strict=True)
        ]
    else:
        keys, texts = labels, [f"{score:.0%}" for score in np.asarray(found.confidence)] * (len(labels) <= _MAX_LABELS)
    for (left, top, right, bottom), key in zip(boxes, keys, strict=True):
        cv2.rectangle(drawn, (left, top), (right, bottom), _colour(key), max(1, size // 9))
    taken = np.zeros(np.floor_divide(image.shape[:2], _CELL_PX) + 1, bool)
    # In order of id, so that the same labels show from one frame to the next.
    for key, text, (left, top, _, _) in sorted(zip(keys, texts, boxes, strict=False)):
        patch = tag(text, _colour(key), size)
        left, top = max(0, min(left, image.shape[1] - patch.shape[1])), max(0, top - len(patch))
        cells = taken[top // _CELL_PX :, left // _CELL_PX :][
            : len(patch) // _CELL_PX + 1, : patch.shape[1] // _CELL_PX + 1
        ]
        if not cells.any():
            cells[:] = True
            paste(drawn, patch, left, top)
    counts = sorted(Counter(labels).items())
    add_legend(drawn, ((f"{classes[i]}: {n}", (40, 40, 40) if is_tracked else _colour(i)) for i, n in counts))
    return drawn


def _colour(key: int) -> Colour:
    red, green, blue = bytes.fromhex(_PALETTE[key % len(_PALETTE)][1:])
    return red, green, blue
