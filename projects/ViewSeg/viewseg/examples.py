"""Records in, model inputs out: whole frames, or patches that are zoomed, turned and recoloured."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.data import DatasetFromList

from vantage.data.dataset import Record
from vantage.engine.batches import Example
from vantage.masks.pictures import UNLABELLED, Mask
from vantage.media.images import Pixels, rescale
from vantage.models.inputs import flip_axes, to_tensor
from viewseg.records import read_labelled
from viewseg.theta import Theta


class LabelledFrames:
    """Frames with given masks make up the share VIEWSEG.STREET_SHARE of the draws, and carried ones the rest."""

    def __init__(self, cfg: CfgNode, given: Sequence[Record], carried: Sequence[Record]) -> None:
        self.cfg, self.flips = cfg, flip_axes(cfg)
        self.theta = Theta(cfg.VIEWSEG.THETA.COLUMN, cfg.VIEWSEG.THETA.MEAN, cfg.VIEWSEG.THETA.SPREAD)
        self.records = DatasetFromList([*given, *carried], copy=False)
        share = max(cfg.VIEWSEG.STREET_SHARE, len(given) / len(self.records))
        self.weights = np.repeat([share / len(given), (1 - share) / max(len(carried), 1)], [len(given), len(carried)])

    def __getitem__(self, index: int) -> Example:
        record, options = self.records[index], self.cfg.INPUT.PATCH
        image, mask = read_labelled(record, self.cfg.INPUT.SCALE)
        if options.SIZE:
            image, mask = _patch(image, mask, options)
        if options.COLOUR:
            image = _recolour(image, options.COLOUR)
        for axis in self.flips:
            if np.random.random() < 0.5:
                image, mask = np.flip(image, 1 - axis), np.flip(mask, 1 - axis)
        return {
            "image": to_tensor(image, self.cfg.INPUT.FORMAT),
            "sem_seg": torch.from_numpy(mask.copy()),
            "theta": self.theta.of(record["conditions"]),
        }


def _patch(image: Pixels, mask: Mask, options: CfgNode) -> tuple[Pixels, Mask]:
    """A square around a labelled pixel. What lies outside the frame is mirrored, and unlabelled."""
    zoom = math.exp(np.random.uniform(*np.log(options.ZOOM)))
    if zoom < 0.75:  # a warp would alias
        image = rescale(image, zoom)
        mask, zoom = (
            np.asarray(cv2.resize(mask, image.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT), np.uint8),
            1,
        )
    sparse = mask[::2, ::2]
    wanted = sparse != UNLABELLED
    if wanted.any() and np.random.random() < options.CLASS_BALANCE:
        wanted = sparse == _rare_class(np.bincount(sparse[wanted]))
    spot = np.unravel_index(np.random.choice(np.flatnonzero(wanted)) if wanted.any() else 0, sparse.shape)
    full, reach = np.array(mask.shape[::-1]), options.SIZE / 2 / zoom
    centre = 2 * np.array(spot[::-1]) + np.random.uniform(-0.7, 0.7, 2) * reach
    centre = centre.clip(np.minimum(reach, full / 2), np.maximum(full - reach, full / 2))

    angle = np.random.uniform(-1, 1) * options.ROTATION * (np.random.random() < 0.5)
    matrix = cv2.getRotationMatrix2D(centre.tolist(), angle, zoom)
    matrix[:, 2] += options.SIZE / 2 - centre
    size = options.SIZE, options.SIZE
    return (
        np.asarray(cv2.warpAffine(image, matrix, size, borderMode=cv2.BORDER_REFLECT), np.uint8),
        np.asarray(cv2.warpAffine(mask, matrix, size, flags=cv2.INTER_NEAREST, borderValue=UNLABELLED), np.uint8),
    )


def _rare_class(pixels: np.ndarray) -> int:
    """The less of the frame a class fills, the likelier; but not for a few stray pixels."""
    weights = pixels / (pixels + 100.0) ** 1.5
    return int(np.random.choice(len(pixels), p=weights / weights.sum()))


def _recolour(image: Pixels, strength: float) -> Pixels:
    """Brightness, saturation, tint and offset, as one affine map of the colours."""
    brightness, saturation = np.exp(strength * np.random.uniform(-1, 1, 2))
    matrix = saturation * np.eye(3) + (1 - saturation) / 3
    matrix *= brightness * np.exp(strength / 4 * np.random.uniform(-1, 1, (3, 1)))
    offset = np.full((3, 1), 40 * strength * np.random.uniform(-1, 1))
    return np.asarray(cv2.transform(image, np.hstack([matrix, offset])), np.uint8)
