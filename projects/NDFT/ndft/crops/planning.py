"""Where each crop lies, how it is changed, and what boxes and camera go with it. No pixel is read here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from detectron2.config import CfgNode
from numpy.typing import NDArray

from ndft.crops.cameras import RowCameras
from ndft.examples import MIN_VISIBLE, labelled_corners
from ndft.modeling.batch import NOISES
from ndft.modeling.ignoring import IGNORE
from ndft.sampling import crop_choices
from vantage.data.dataset import Record
from vantage.data.nuisances import UNKNOWN, Nuisance
from vantage.engine.batches import resample
from vantage.engine.frame_store import LEVELS, FrameStore
from vantage.geometry.camera import Floats
from vantage.geometry.telling import band_middles, tell
from vantage.models.inputs import flip_axes

_LEAST_ZOOM = 0.6  # of a stored level; bilinear sampling aliases below it, so the next level is used
_TURNS_BELOW_DEG = -80
_SHARP = 0.01  # a sigma that blurs nothing
_SAME_LIGHT = 0.15  # a crop whose mid-grey moves by more no longer shows its frame's light

type Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Planned:
    """N crops.

    Attributes:
        frames, levels, corners: where in the store each one's window is.
        counts: how many boxes each has.
        fields: those of a `Batch`, after its windows.
    """

    frames: Indices
    levels: Indices
    corners: NDArray[np.int64]
    counts: Indices
    fields: Sequence[NDArray[np.generic]]


class CropPlanner:
    """
    Attributes:
        side: that of the windows, which hold any crop.
    """

    def __init__(self, cfg: CfgNode, records: Sequence[Record], nuisances: Sequence[Nuisance]) -> None:
        self._input, self._size, self._flips = cfg.INPUT, cfg.INPUT.OBJECT_CROP.SIZE, flip_axes(cfg)
        self._nuisances, self._conditions = nuisances, [record["conditions"] for record in records]
        weights, self._frames, self._focus = crop_choices(cfg, records)
        self._ends, self._cameras = np.cumsum(weights), RowCameras(cfg, records)
        boxes, labels = zip(*map(labelled_corners, records), strict=True)
        self._boxes, self._labels = np.concatenate(boxes, dtype=np.float32), np.concatenate(labels, dtype=np.int32)
        self._firsts = np.cumsum([0, *map(len, labels)])
        most = cfg.INPUT.SCALE * np.exp(self._cameras.log_zooms.max(axis=1)) * cfg.INPUT.OBJECT_CROP.ZOOM
        kept = np.ceil(self._cameras.sizes * np.minimum(most, 1)[:, None]).astype(np.int64)
        self.store = FrameStore(records, kept, cfg.DATALOADER.CACHE_GB * 1e9)
        self.side = math.ceil(self._size * math.sqrt(cfg.INPUT.AUGMENT.STRETCH) / _LEAST_ZOOM) + 4

    def __call__(self, count: int, rng: np.random.Generator, left: float) -> Planned:
        """`left` is the share of the run that is still to come."""
        strength = min(1, left / fade) if (fade := self._input.AUGMENT.FADE) else 1
        choices, size, ranging = resample(self._ends, count, rng), self._size, self._input.RANGING
        frames, focus = self._frames[choices], self._focus[choices]
        full, is_aimed = self._cameras.sizes[frames], focus[:, None] >= 0
        anywhere = np.tile(rng.random((count, 2)) * full, 2)
        aims = np.where(is_aimed, self._boxes[np.where(focus >= 0, self._firsts[frames] + focus, 0)], anywhere)
        middles, sides = (aims[:, :2] + aims[:, 2:]) / 2, aims[:, 2:] - aims[:, :2]

        has_log = (rng.random(count) >= ranging.DROPOUT) & self._cameras.are_known[frames]
        jitter = np.where(has_log, ranging.JITTER, self._input.OBJECT_CROP.ZOOM) ** rng.uniform(-1, 1, count)
        ranged = self._input.SCALE * np.exp(has_log * self._cameras.log_zoom_at(frames, middles[:, 1]))
        stored = self.store.sizes[frames] / full[:, None]  # (N, levels, 2)
        zooms = np.minimum(ranged * jitter, size / np.maximum(sides.max(axis=1), 1))  # a large object is made to fit
        zooms = np.maximum(zooms, _LEAST_ZOOM * stored[:, -1].max(axis=1))
        levels = np.minimum((zooms[:, None] < _LEAST_ZOOM * stored.max(axis=2)).sum(axis=1), LEVELS - 1)

        to_frame = self._shapes(frames, strength, rng) / zooms[:, None, None]  # (N, 2, 2), from a crop's pixels
        extents = np.abs(to_frame).sum(axis=2) * size
        centres = middles + is_aimed * rng.uniform(-0.5, 0.5, (count, 2)) * np.abs(extents - sides)
        centres = centres.clip(np.minimum(extents, full) / 2, np.maximum(full - extents / 2, full / 2))

        scales = stored[np.arange(count), levels]
        corners = np.floor(centres * scales - self.side / 2).astype(np.int64)
        shifts = 2 * (centres * scales - corners) / self.side - 1
        warps = np.dstack([to_frame * scales[..., None] * size / self.side, shifts])
        bounds = 2 * np.hstack([-corners, full * scales - corners]) / self.side - 1

        rows = centres[:, 1:] + to_frame[:, 1, 1:] * (band_middles(size) - size / 2)
        seen, log_zooms = self._cameras.sights_at(frames, rows), np.log(zooms / self._input.SCALE)[:, None]
        truth = tell(seen.mean(axis=1), log_zooms[:, 0])[:, :2]
        seen[~has_log] = np.nan
        seen[rng.random(count) < ranging.DROPOUT, :, 1] = np.nan  # many logs have a height and no pitch
        told = tell(seen, log_zooms + math.log(ranging.NOISE) * rng.uniform(-1, 1, (count, 1)))

        looks = self._looks(count, strength, rng)
        boxes, labels, counts = self._targets(frames, centres, to_frame)
        nuisances = self._nuisance_labels(frames, zooms / ranged, looks)
        floats = (one.astype(np.float32) for one in (warps, bounds, looks, boxes))
        return Planned(frames, levels, corners, counts, (*floats, labels, told, truth, nuisances))

    def _shapes(self, frames: Indices, strength: float, rng: np.random.Generator) -> Floats:
        """(N, 2, 2): a stretch that keeps the area, flips, and a quarter turn where up means nothing."""
        count, options = len(frames), self._input.AUGMENT
        axes = options.STRETCH ** (strength * rng.uniform(-0.5, 0.5, (count, 1)) * [1, -1])
        axes[:, self._flips] *= rng.choice([-1, 1], (count, len(self._flips)))
        may_turn = options.TURNS & (self._cameras.pitches[frames] <= _TURNS_BELOW_DEG)
        turn = np.array([1, 1j, -1, -1j])[rng.integers(4, size=count) * may_turn]
        return np.stack([turn.real, -turn.imag, turn.imag, turn.real], axis=1).reshape(-1, 2, 2) * axes[:, None]

    def _looks(self, count: int, strength: float, rng: np.random.Generator) -> Floats:
        light, blur = strength * self._input.AUGMENT.LIGHT, strength * self._input.AUGMENT.BLUR
        gamma, contrast, brightness, saturation = light * rng.uniform(-1, 1, (4, count))
        noise, which = 0.05 * light * rng.random(count) ** 2, rng.integers(NOISES, size=count)
        farther = 2.5 ** rng.random(count)  # the blur of a picture taken from so many times as far
        sigma = np.maximum(np.sqrt(farther**2 - 1) / 2 * (rng.random(count) < blur), _SHARP)
        return np.column_stack([2**gamma, 1.6**contrast, 0.3 * brightness, 2**saturation, noise, which, sigma])

    def _targets(self, frames: Indices, centres: Floats, to_frame: Floats) -> tuple[Floats, NDArray[np.int64], Indices]:
        """Each crop's boxes and labels, padded to the most that any has, and their number."""
        lengths = self._firsts[frames + 1] - self._firsts[frames]
        crops = np.repeat(np.arange(len(frames)), lengths)
        rows = self._firsts[frames][crops] + _places(lengths)
        to_crop = np.linalg.inv(to_frame)[crops, None]
        ends = (to_crop * (self._boxes[rows].reshape(-1, 2, 2) - centres[crops, None])[:, :, None]).sum(axis=3)
        whole = np.sort(ends, axis=1) + self._size / 2  # (boxes, corner, axis)
        shown = whole.clip(0, self._size)
        areas, whole_areas = (np.diff(one, axis=1)[:, 0].prod(axis=1) for one in (shown, whole))
        labels = np.where(areas < MIN_VISIBLE * whole_areas, IGNORE, self._labels[rows])
        counts = np.bincount(crops[kept := areas > 1e-3], minlength=len(frames))
        shape = len(frames), int(counts.max(initial=1))
        padded_boxes, padded_labels = np.zeros((*shape, 4)), np.full(shape, IGNORE)
        padded_boxes[crops[kept], _places(counts)] = shown[kept].reshape(-1, 4)
        padded_labels[crops[kept], _places(counts)] = labels[kept]
        return padded_boxes, padded_labels, counts

    def _nuisance_labels(self, frames: Indices, zooms: Floats, looks: Floats) -> NDArray[np.int64]:
        labels = np.empty((len(frames), len(self._nuisances)), np.int64)
        is_relit = np.abs(0.5 ** looks[:, 0] + looks[:, 2] - 0.5) > _SAME_LIGHT
        for column, nuisance in zip(labels.T, self._nuisances, strict=True):
            column[:] = [nuisance.label(self._conditions[one], zoom) for one, zoom in zip(frames, zooms, strict=True)]
            column[is_relit & (nuisance.column == "light")] = UNKNOWN
        return labels


def _places(lengths: Indices) -> Indices:
    """0, 1, 2 … within each of consecutive runs of those lengths."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
