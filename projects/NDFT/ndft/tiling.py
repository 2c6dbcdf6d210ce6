"""Frames far larger than the training ones: tiles for the small objects, and smaller copies for the large."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import torch
from detectron2.config import CfgNode
from detectron2.data.transforms import ResizeShortestEdge
from detectron2.layers import batched_nms
from detectron2.structures import Instances, pairwise_ioa

from vantage.media.images import Pixels, rescale
from vantage.media.tiles import Tile, tiles

_MUCH_LARGER = 1.5
_ASSUMED_FRAME_PX = (1366, 768)  # for a checkpoint that does not state its training frames' size
_ASSUMED_TILE_PX, _LEAST_TILE_PX = 960, 512
_WHOLE_PX = 2560  # a magnified frame up to this long is still light on memory
_SHRINK = 3
_SLACK_PX = 8  # two tiles may disagree by this on which side of their seam an object is
_PART = 0.8


@dataclass(frozen=True)
class Tiling:
    """
    Attributes:
        frame_px: the training frames' longer side.
        tile_px: a tile's side, at the model's scale.
        scale: what they were resized by.
        largest_px: at that scale, the largest object that a tile is sure to hold whole.
    """

    frame_px: int
    tile_px: int
    scale: float
    largest_px: int
    nms_iou: float

    @classmethod
    def from_config(cls, cfg: CfgNode) -> Self:
        width, height = cfg.INPUT.FRAME_SIZE or _ASSUMED_FRAME_PX
        resized = ResizeShortestEdge.get_output_shape(
            height, width, cfg.INPUT.MIN_SIZE_TEST or height, cfg.INPUT.MAX_SIZE_TEST
        )
        anchor = max(size for level in cfg.MODEL.ANCHOR_GENERATOR.SIZES for size in level)
        largest = min(max(round(2 * anchor), 64), 320)
        scale = cfg.INPUT.SCALE or resized[0] / height
        # The model's caps on proposals suit a training frame, so a tile must not be much larger than one may have been.
        side = _MUCH_LARGER * max(width, height) * scale if cfg.INPUT.FRAME_SIZE else _ASSUMED_TILE_PX
        side = max(round(side), _LEAST_TILE_PX, 3 * largest)
        return cls(max(width, height), side, scale, largest, cfg.MODEL.ROI_HEADS.NMS_THRESH_TEST)

    def at_zoom(self, image: Pixels, zoom: float) -> Self | None:
        """The tiling for a frame that is to be magnified, or None if the model can take it whole."""
        side = max(image.shape[:2])
        if side > _MUCH_LARGER * self.frame_px:
            return replace(self, scale=self.scale * zoom)
        if zoom > _MUCH_LARGER and side * self.scale * zoom > max(self.tile_px, _WHOLE_PX):
            return replace(self, scale=self.scale * zoom, frame_px=round(side / zoom))
        return None

    def detect(self, detect: Callable[[Pixels], Instances], image: Pixels) -> Instances:
        """In the image's own pixels. Each copy, down to a third of the last, adds what was too large for that."""
        smallest = self.frame_px / max(image.shape[:2])  # at which the whole frame is as large as a training frame
        steps = math.ceil(math.log(1 / smallest, _SHRINK))
        found = None
        for step in range(steps + 1):
            copy = rescale(image, self.scale * smallest ** (step / steps))
            parts = [
                _within(tile, detect(tile.cut(copy)), copy)
                for tile in tiles(copy.shape[1::-1], self.tile_px, self.largest_px)
            ]
            level = Instances.cat(parts)
            if step:
                sides = (level.pred_boxes.tensor[:, 2:] - level.pred_boxes.tensor[:, :2]).amax(dim=1)
                level = level[sides > _PART * self.largest_px * smallest ** (1 / steps)]
            level.pred_boxes.scale(image.shape[1] / copy.shape[1], image.shape[0] / copy.shape[0])
            level = Instances(image.shape[:2], **level.get_fields())
            found = level if found is None else Instances.cat([_without_parts(found, level), level])
        assert found is not None
        return found[batched_nms(found.pred_boxes.tensor, found.scores, found.pred_classes, self.nms_iou)]


def _within(tile: Tile, found: Instances, frame: Pixels) -> Instances:
    """The boxes that are the tile's own, in the frame's pixels: centred in its core, and not cut by its edge."""
    boxes = found.pred_boxes.tensor
    boxes += torch.tensor(tile.box[:2] * 2)
    outwards, centres = torch.tensor([-1, -1, 1, 1]), found.pred_boxes.get_centers().repeat(1, 2)
    is_inner = torch.tensor(tile.box) != torch.tensor([0, 0, *frame.shape[1::-1]])
    is_cut = is_inner & ((boxes - torch.tensor(tile.box)) * outwards > -2)
    is_outside = (centres - torch.tensor(tile.core)) * outwards > _SLACK_PX
    return Instances(frame.shape[:2], **found[~(is_cut | is_outside).any(dim=1)].get_fields())


def _without_parts(small: Instances, large: Instances) -> Instances:
    """A tile takes a piece of an object that is too large for it for a whole one of that class."""
    inside = pairwise_ioa(large.pred_boxes, small.pred_boxes) > _PART
    is_piece = large.pred_boxes.area()[:, None] * 0.6 > small.pred_boxes.area()
    is_believed = (large.scores[:, None] > small.scores) | (large.scores[:, None] >= 0.6)
    same = large.pred_classes[:, None] == small.pred_classes
    return small[~(inside & is_piece & is_believed & same).any(dim=0)]
