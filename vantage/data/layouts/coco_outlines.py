"""A COCO annotation's `segmentation`: polygons, or a mask as the lengths of its runs down the columns."""

from typing import Any

import numpy as np


def outline_digest(outline: Any) -> int:
    try:
        return hash(tuple(map(tuple, outline))) if isinstance(outline, list) else hash(str(outline))
    except TypeError:  # not a list of polygons, which does not matter where there is a box
        return hash(str(outline))


def around_outline(outline: Any) -> list[float]:
    """Its box. Empty if it is no outline."""
    match outline:
        case {"size": [int(height), _], "counts": runs} if height > 0:
            return _around_runs(_unpack(runs) if isinstance(runs, str) else runs, height)
        case [_, *_]:
            polygons = outline if isinstance(outline[0], list) else [outline]
            points = np.concatenate([np.array(polygon, float).reshape(-1, 2) for polygon in polygons])
            return [*points.min(axis=0).tolist(), *np.ptp(points, axis=0).round(6).tolist()]
    return []


def _around_runs(runs: list[int], height: int) -> list[float]:
    """Runs alternate between background and object."""
    spans = np.cumsum(np.array(runs[: len(runs) // 2 * 2], np.int64)).reshape(-1, 2)
    if not len(spans := spans[spans[:, 1] > spans[:, 0]]):
        return [0, 0, 0, 0]
    columns, rows = np.divmod(spans - [0, 1], height)
    wraps = (columns[:, 0] != columns[:, 1]).any()
    top, bottom = (0, height - 1) if wraps else (rows.min(), rows.max())
    return [float(value) for value in (columns.min(), top, np.ptp(columns) + 1, bottom - top + 1)]


def _unpack(text: str) -> list[int]:
    """A character holds five bits of a signed number, and a sixth that says more follow. Later runs are differences."""
    runs: list[int] = []
    value = bits = 0
    for code in (ord(character) - ord("0") for character in text):
        value, bits = value + (code % 32 << bits), bits + 5
        if bits > 64:
            raise ValueError("a run is too long")
        if code < 32:
            runs.append(value - (code >= 16) * 2**bits + (runs[-2] if len(runs) > 2 else 0))
            value = bits = 0
    return runs
