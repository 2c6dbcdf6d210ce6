"""Detect in an orthomosaic, window by window, at the scale that its pixels have on the ground."""

import itertools
import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import shapely
import supervision as sv
from numpy.typing import NDArray

from vantage.detect.merging import surest, survivors
from vantage.detect.pipeline import ClipPipeline, Pipeline
from vantage.detect.thresholds import Thresholds
from vantage.geometry import Camera
from vantage.geometry.camera import Floats
from vantage.geometry.corrected import GPS_M
from vantage.geometry.samples import Sample
from vantage.mapping.charts import Chart
from vantage.mapping.sightings import Picture, Sightings
from vantage.mapping.things import Thing
from vantage.media.images import Pixels
from vantage.media.mosaic import Mosaic, Window

_WINDOW_PX = 4096
_MARGIN_M, _MARGINS_PX = (
    10,
    (64, 512),
)  # windows overlap by twice this, which is the largest object that is always whole
_SLACK_PX = 8  # two windows may disagree by this on which side of their seam an object is
_ANY_HEIGHT_M = 100.0
_OUTLINE_CELLS = 32  # to a window's side


@dataclass(frozen=True)
class _Tile:
    """`core` is the part of the window whose objects are its own."""

    window: Window
    core: Window


def tiles_of(mosaic: Mosaic) -> list[_Tile]:
    """Those that hold any data. All are of one size."""
    margin, spans = int(np.clip(_MARGIN_M / mosaic.pixel_m.min(), *_MARGINS_PX)), []
    for side in mosaic.size:
        count = max(1, math.ceil((side - 2 * margin) / (_WINDOW_PX - 2 * margin)))
        length = math.ceil((side - 2 * margin) / count) + 2 * margin
        starts = np.linspace(0, side - length, count).round().astype(int).tolist()
        seams = [0, *((a + length + b) // 2 for a, b in itertools.pairwise(starts)), side]
        spans.append(
            [(start, start + length, *core) for start, core in zip(starts, itertools.pairwise(seams), strict=True)]
        )
    tiles = (_Tile((x[0], y[0], x[1], y[1]), (x[2], y[2], x[3], y[3])) for y in spans[1] for x in spans[0])
    return [tile for tile in tiles if mosaic.has_data(tile.core)]


class MosaicRun:
    """Like a clip's frames, the windows share one scale, which their pictures may correct.

    Args:
        threshold: from which a box goes on the map, if there is to be one.
    """

    def __init__(self, pipeline: Pipeline, mosaic: Mosaic, name: str, threshold: Thresholds | None = None) -> None:
        self._pipeline, self._mosaic, self._name, self._threshold = pipeline, mosaic, name, threshold
        is_square = mosaic.pixel_m.max() < 1.02 * mosaic.pixel_m.min()
        self._squaring = np.ones(2) if is_square else mosaic.pixel_m / mosaic.pixel_m.min()
        self._things: dict[int, Thing] = {}
        self._covered: list[shapely.Geometry] = []

    def run(self) -> tuple[sv.Detections, Chart]:
        """Its detections in its own pixels, best first."""
        tiles = tiles_of(self._mosaic)
        samples = [self._sample(tile.window) for tile in tiles]
        clip = ClipPipeline(self._pipeline, self._name, samples)
        parts, shared = [self._pipeline.detections(np.empty((0, 6)))], [np.empty(0, bool)]
        for tile, sample in zip(tiles, samples, strict=True):
            image, mask = self._mosaic.read(tile.window, sample.camera.size)
            found = clip.detect(replace(sample, read=partial(np.asarray, image)))
            found, is_shared = self._own(tile, found, image, mask, sum(len(part) for part in parts))
            parts.append(found)
            shared.append(is_shared)
        found = sv.Detections.merge(parts)
        scores, near = np.asarray(found.confidence), np.flatnonzero(np.concatenate(shared))
        kept = near[
            survivors(found.xyxy[near], scores[near], self._pipeline.spec.nms_iou, np.asarray(found.class_id)[near])
        ]
        rows = np.union1d(np.setdiff1d(np.arange(len(found)), near), kept)
        rows = rows[np.argsort(-scores[rows], kind="stable")]
        return found.select(rows), self._chart([row for row in rows.tolist() if row in self._things])

    def _sample(self, window: Window) -> Sample:
        """As if from the model's usual distance, straight down, through a lens that gives this scale."""
        width, height = (np.subtract(window[2:], window[:2]) * self._squaring).round().astype(int).tolist()
        usual = self._pipeline.spec.ranging
        distance = (
            usual.height_m / math.sin(math.radians(-np.nan_to_num(usual.pitch_deg, nan=-90))) if usual else math.nan
        )
        distance = _ANY_HEIGHT_M if math.isnan(distance) else distance
        hfov = math.degrees(2 * math.atan(width * self._mosaic.pixel_m.min() / 2 / distance))
        return Sample(
            Camera((width, height), hfov, distance, -90),
            lambda: self._mosaic.read(window, (width, height))[0],
            str(window),
        )

    def _own(
        self, tile: _Tile, found: sv.Detections, image: Pixels, mask: NDArray[np.bool_], earlier: int
    ) -> tuple[sv.Detections, NDArray[np.bool_]]:
        """Those on its core's data, in the mosaic's pixels; and which of them another window may have too."""
        middles = (found.xyxy[:, :2] + found.xyxy[:, 2:]) / 2
        x, y = middles.astype(int).clip(0, np.subtract(mask.shape[::-1], 1)).T
        middles = middles / self._squaring + tile.window[:2]
        beyond = np.maximum(tile.core[:2] - middles, middles - tile.core[2:]).max(axis=1, initial=-np.inf)
        rows = np.flatnonzero(mask[y, x] & (beyond <= _SLACK_PX))
        found, local = found.select(rows), found.xyxy[rows].astype(float)
        found.xyxy = local / np.tile(self._squaring, 2) + np.tile(tile.window[:2], 2)
        if self._threshold is not None:
            self._note(tile, found, local, image, mask, earlier)
        return found, beyond[rows] > -2 * _SLACK_PX

    def _note(
        self, tile: _Tile, found: sv.Detections, local: Floats, image: Pixels, mask: NDArray[np.bool_], earlier: int
    ) -> None:
        """Until the chart is made, a thing's place is in pixels."""
        sure = surest(replace(found, xyxy=local, data={"row": np.arange(len(found))}), Thresholds.of(self._threshold))
        seen = Sightings.of(sure, image)
        for index, row in enumerate(np.asarray(sure.data["row"]).tolist()):
            (low, high), own = found.xyxy[row].reshape(2, 2), seen[np.array([index])]
            thing = Thing.of((self._name, 0), own, (high - low)[None] * self._mosaic.pixel_m, (low + high) / 2, GPS_M)
            self._things[earlier + row] = replace(thing, picture=Picture.of(local[row], own.scores.item(), image))
        cell = -(-max(mask.shape) // _OUTLINE_CELLS)
        low = np.argwhere(mask[cell // 2 :: cell, cell // 2 :: cell])[:, ::-1] * cell
        corners = np.hstack([low, np.minimum(low + cell, mask.shape[::-1])]) / np.tile(self._squaring, 2) + np.tile(
            tile.window[:2], 2
        )
        self._covered.append(shapely.union_all(shapely.box(*corners.T)))

    def _chart(self, rows: list[int]) -> Chart:
        places = self._mosaic.to_earth(np.reshape([self._things[row].place for row in rows], (-1, 2)))
        things = [replace(self._things[row], place=place) for row, place in zip(rows, places, strict=True)]
        return Chart(things, shapely.transform(shapely.union_all(self._covered).simplify(1), self._mosaic.to_earth))
