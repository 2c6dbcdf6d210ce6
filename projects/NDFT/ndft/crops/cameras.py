"""The training frames' cameras, as tables."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from detectron2.config import CfgNode
from numpy.typing import NDArray

from vantage.data.dataset import Record, labelled_size
from vantage.geometry.camera import Camera, Floats
from vantage.geometry.ranging import Ranging
from vantage.geometry.telling import sights
from vantage.media.images import image_size

_KNOTS = 17


class RowCameras:
    """What ranging makes of each frame, at evenly spaced rows down its middle, for use on many frames at once.

    Attributes:
        sizes: (frames, 2) width and height.
        are_known: whether each is ranged.
        log_zooms: (frames, rows), and 0 for a frame that is not.
    """

    def __init__(self, cfg: CfgNode, records: Sequence[Record]) -> None:
        @cache
        def table(size: tuple[int, int], *values: tuple[str, float]) -> Floats:
            camera = Camera.of(dict(values), size)
            if not (usual and usual.knows(camera)):
                return np.tile([0, np.nan, np.nan], (_KNOTS, 1))
            points = np.linspace((size[0] / 2, 0), (size[0] / 2, size[1]), _KNOTS)
            return np.column_stack([np.log(usual.zoom(camera, points)), sights(usual, camera, points)])

        usual = Ranging.from_config(cfg.INPUT.RANGING)
        sizes = [labelled_size(record) or image_size(record["file_name"]) for record in records]
        poses = [
            [(key, record["conditions"].get(key)) for key in ("pitch_deg", "altitude_m", "hfov_deg", "roll_deg")]
            for record in records
        ]
        tables = np.array([table(size, *pose) for size, pose in zip(sizes, poses, strict=True)], np.float32)
        self.sizes, self.log_zooms, self._sights = np.array(sizes), tables[..., 0], tables[..., 1:]
        self.are_known = ~np.isnan(self._sights).all(axis=(1, 2))
        self.pitches = np.array([Camera.of(record["conditions"], (1, 1)).pitch_deg for record in records])

    def log_zoom_at(self, frames: NDArray[np.intp], rows: Floats) -> Floats:
        """For one row of each of those frames."""
        return self._between(self.log_zooms[..., None], frames, rows[:, None])[:, 0, 0]

    def sights_at(self, frames: NDArray[np.intp], rows: Floats) -> Floats:
        """From (N, R) rows to (N, R, 2) `sights`."""
        return self._between(self._sights, frames, rows)

    def _between(self, table: NDArray[np.float32], frames: NDArray[np.intp], rows: Floats) -> Floats:
        share, above = np.modf((rows / self.sizes[frames, 1:]).clip(0, 1 - 1e-9) * (_KNOTS - 1))
        first, second = (table[frames[:, None], above.astype(np.intp) + step] for step in (0, 1))
        return first + share[..., None] * (second - first)
