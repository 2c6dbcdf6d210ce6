"""What the pipeline knows of a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from vantage.data.classes import ClassMap
from vantage.data.provenance import TrainedOn
from vantage.errors import InputError
from vantage.geometry.camera import Size
from vantage.geometry.ranging import Ranging

MUCH_LARGER = 1.5
CPU_BATCH_PX, GPU_BATCH_PX = 2**20, 2**23
_TOO_LARGE = 1.25
_ONE_STAGE_VIEW_PX = 2048
_ASSUMED_FRAME = (1366, 768)  # for a checkpoint that does not state its training frames' size
_ASSUMED_VIEW_PX, _LEAST_VIEW_PX = 960, 512


@dataclass(frozen=True)
class ModelSpec:
    """A frame is resized by `scale`; without one, to `sides`; and without those, to fit `view_size`.

    Attributes:
        classes: the names that its labels index.
        view_size: the width and height of a tile, at most.
        overlap_px: the largest object that a tile is sure to hold whole.
        sides: the shorter side, and the most for the longer.
        frame_size: that of the frames which it is known to work on. None if its training is unknown.
        is_fixed: it takes no image that is larger than `view_size`.
        ranging: the usual camera of those frames, if it is to be resized by distance.
        is_told: it is told each view's scale, and works that out itself where nobody knows it.
        misses_large: whether some objects are too large for it at its scale, so that frames also need coarser views.
            If that is not known, only those get them that are cut into views.
        is_tuned: its scale was found on labelled frames, and not by its training.
        antialias: whether its own tools average the pixels when they shrink a frame.
        nms_iou: boxes of one class from different views that overlap by more are one object.
        batch_px: the most pixels to give it at once.
        category_ids: each class's id in results files. By default, its index.
        merges: the classes of the training set's files that each of its own stands for.
        thresholds: by class name, the scores that were best on its validation frames.
    """

    classes: Sequence[str]
    view_size: Size = (640, 640)
    overlap_px: int = 128
    scale: float = 0.0
    sides: Size | None = None
    frame_size: Size | None = None
    is_fixed: bool = False
    ranging: Ranging | None = None
    is_told: bool = False
    misses_large: bool | None = None
    is_tuned: bool = False
    antialias: bool = True
    nms_iou: float = 0.5
    batch_px: int = CPU_BATCH_PX
    category_ids: Sequence[int] = ()
    merges: ClassMap = field(default_factory=dict)
    thresholds: Mapping[str, float] = field(default_factory=dict)
    trained_on: TrainedOn = field(default_factory=TrainedOn)

    @classmethod
    def from_config(cls, config: Mapping[str, Any], **more: Any) -> Self:
        """For a Detectron2 model. A key that is newer than the config has its default."""
        given, model = config["INPUT"], config["MODEL"]
        ranging = Ranging.from_config(given.get("RANGING", {}))
        if ranging and not (given["RANGING"]["ALTITUDE_M"] or given["RANGING"]["PITCH_DEG"]):
            raise InputError("This model was trained without ranging. Also set INPUT.RANGING.ALTITUDE_M or PITCH_DEG.")
        width, height = given.get("FRAME_SIZE") or _ASSUMED_FRAME
        sides = given["MIN_SIZE_TEST"], given["MAX_SIZE_TEST"]
        scale = given.get("SCALE") or (0.0 if sides[0] else 1.0)
        anchor = max(size for level in model["ANCHOR_GENERATOR"]["SIZES"] for size in level)
        overlap = min(max(round(2 * anchor), 64), 320)
        # The model's caps on proposals suit a training frame, so a tile must not be much larger than one may have been.
        side = MUCH_LARGER * max(width, height) * (scale or _to_sides((width, height), sides))
        side = max(round(side) if given.get("FRAME_SIZE") else _ASSUMED_VIEW_PX, _LEAST_VIEW_PX, 3 * overlap)
        if is_one_stage(config):  # its caps grow with the view
            side = max(side, _ONE_STAGE_VIEW_PX)
        largest, sizes = given.get("OBJECT_CROP", {}).get("LARGEST"), given.get("OBJECT_SIZES")
        stated = {
            "is_told": bool(given.get("RANGING", {}).get("TOLD")),
            "misses_large": sizes[1] > _TOO_LARGE * largest if largest and sizes else None,
            "classes": list(model["CLASS_NAMES"]),
            "frame_size": (width, height),
            "nms_iou": model["ROI_HEADS"]["NMS_THRESH_TEST"],
            "category_ids": list(model.get("CATEGORY_IDS", ())),
            "thresholds": dict(zip(model["CLASS_NAMES"], model.get("THRESHOLDS", ()), strict=False)),
            "merges": config["DATASETS"].get("CLASSES", {}),
        }
        return cls(
            view_size=(side, side), overlap_px=overlap, scale=scale, sides=sides, ranging=ranging, **stated | more
        )

    @property
    def ahead_px(self) -> int:
        """How many pixels of frames to gather for one batch. A CPU gains nothing by that."""
        return self.batch_px if self.batch_px > CPU_BATCH_PX else 0

    def own_scale(self, size: Size) -> float:
        """What the model's own tools would resize a frame by."""
        if self.scale:
            return self.scale
        if self.sides:
            return _to_sides(size, self.sides)
        return min(self.view_size[0] / size[0], self.view_size[1] / size[1])

    def usual_scale(self, size: Size) -> float:
        """As `own_scale`, but a frame far larger than the training ones is taken to show more ground."""
        is_large = self.frame_size and max(size) > MUCH_LARGER * max(self.frame_size)
        return self.own_scale(self.frame_size if self.frame_size and is_large else size)


def is_one_stage(config: Mapping[str, Any]) -> bool:
    return bool(config["MODEL"]["META_ARCHITECTURE"] == "OneStageDetector")


def _to_sides(size: Size, sides: Size) -> float:
    return min(sides[0] / min(size), sides[1] / max(size))
