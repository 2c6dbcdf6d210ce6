"""Records in, model inputs out: whole frames, or crops around objects."""

from collections.abc import Sequence

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.data import DatasetFromList
from detectron2.data import transforms as T
from detectron2.data.detection_utils import build_augmentation
from detectron2.structures import Boxes, Instances
from numpy.typing import NDArray

from ndft.modeling.ignoring import IGNORE
from ndft.ranging import camera_of
from ndft.sampling import crop_choices, frame_choices
from vantage.data.dataset import Record, labelled_size
from vantage.data.nuisances import Nuisance
from vantage.engine.batches import Example
from vantage.geometry import View
from vantage.geometry.ranging import Ranging
from vantage.media.images import Pixels, image_size, read_image, rescale, resize
from vantage.models.inputs import flip_axes, to_tensor

MIN_VISIBLE = 0.4  # less of an object than this is ignored: too little to name, too much to call background


class _TrainingExamples:
    weights: NDArray[np.float64]
    frames: NDArray[np.int64]  # the record that each is cut from

    def __init__(self, cfg: CfgNode, records: Sequence[Record], nuisances: Sequence[Nuisance]) -> None:
        self.cfg, self.nuisances = cfg, nuisances
        self.flips, self.usual = flip_axes(cfg), Ranging.from_config(cfg.INPUT.RANGING)
        self.records = DatasetFromList(list(records), copy=False)  # serialised, so that workers share one copy

    def example(
        self, record: Record, image: Pixels, boxes: NDArray[np.float64], labels: NDArray[np.int64], zoom: float
    ) -> Example:
        """Flip at random and pack. `boxes` are the record's in `image`'s pixels, not yet clipped."""
        size = image.shape[:2]
        for axis in self.flips:
            if np.random.random() < 0.5:
                image = np.flip(image, 1 - axis)
                boxes[:, [axis, axis + 2]] = size[1 - axis] - boxes[:, [axis + 2, axis]]
        classes = torch.from_numpy(labels)
        clipped = Boxes(torch.from_numpy(boxes).float())
        whole = clipped.area()
        clipped.clip(size)
        classes[clipped.area() < MIN_VISIBLE * whole] = IGNORE
        return {
            "image": to_tensor(image, self.cfg.INPUT.FORMAT),
            "instances": Instances(size, gt_boxes=clipped, gt_classes=classes)[clipped.nonempty(1e-3)],
            "nuisances": [nuisance.label(record["conditions"], zoom) for nuisance in self.nuisances],
        }

    def ranging(self, record: Record, box: NDArray[np.float64] | None = None) -> float | None:
        """The zoom at a box, or at the centre. Some frames go without, so that the model also works without logs."""
        if not (self.usual and self.usual.knows(camera := camera_of(record))):
            return None
        zoom = self.usual.zoom(camera, camera.centre if box is None else (box[:2] + box[2:]) / 2)
        return float(zoom) if np.random.random() >= self.cfg.INPUT.RANGING.DROPOUT else None


class WholeFrames(_TrainingExamples):
    """Frames at INPUT.SCALE or else resized by Detectron2's MIN_SIZE_TRAIN."""

    def __init__(self, cfg: CfgNode, records: Sequence[Record], nuisances: Sequence[Nuisance]) -> None:
        super().__init__(cfg, records, nuisances)
        self.weights, self.frames = frame_choices(cfg, records), np.arange(len(records))
        self.resize: T.ResizeShortestEdge = build_augmentation(cfg, is_train=True)[0]

    def __getitem__(self, index: int) -> Example:
        record = self.records[index]
        image = read_image(record["file_name"], labelled_size(record))
        height, width = image.shape[:2]
        if scale := self.cfg.INPUT.SCALE:
            image, zoom = rescale(image, scale), 1.0
        else:
            image = self.resize.get_transform(image).apply_image(image)
            usual = int(np.median(self.resize.short_edge_length))
            zoom = image.shape[0] / self.resize.get_output_shape(height, width, usual, self.resize.max_size)[0]
        image = rescale(image, self.ranging(record) or 1.0)
        factors = np.tile([image.shape[1] / width, image.shape[0] / height], 2)
        boxes, labels = labelled_corners(record)
        return self.example(record, image, boxes * factors, labels, zoom)


class ObjectCrops(_TrainingExamples):
    """The squares of `crop_choices`, one at a time."""

    def __init__(self, cfg: CfgNode, records: Sequence[Record], nuisances: Sequence[Nuisance]) -> None:
        super().__init__(cfg, records, nuisances)
        self.weights, self.frames, self.focus = crop_choices(cfg, records)

    def __getitem__(self, index: int) -> Example:
        frame, chosen = self.frames[index], self.focus[index]
        record, options = self.records[frame], self.cfg.INPUT.OBJECT_CROP
        boxes, labels = labelled_corners(record)
        ranging = self.ranging(record, boxes[chosen] if chosen >= 0 else None)
        zoom = (self.cfg.INPUT.RANGING.JITTER if ranging else options.ZOOM) ** np.random.uniform(-1, 1)
        scale = self.cfg.INPUT.SCALE * (ranging or 1.0) * zoom
        full = np.array(labelled_size(record) or image_size(record["file_name"]))  # (x, y), as all pairs here
        side = np.minimum(full, max(1, round(options.SIZE / scale)))
        # From just holding the object's far edge to just holding its near one; the other way round if it is larger.
        first, last = (boxes[chosen, 2:] - side, boxes[chosen, :2]) if chosen >= 0 else (-side / 2, full - side / 2)
        start = (first + np.random.random(2) * (last - first)).round().astype(int).clip(0, full - side)
        size = np.where(side < full, options.SIZE, np.minimum(options.SIZE, np.ceil(side * scale))).astype(int)
        view = View(region := (*start.tolist(), *(start + side).tolist()), (*size.tolist(),), region)
        crop = read_image(record["file_name"], labelled_size(record), view.region)
        return self.example(record, resize(crop, *view.size), view.from_frame(boxes), labels, zoom)


def labelled_corners(record: Record) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """(N, 4) left, top, right, bottom, and (N,) labels: the annotations, then the ignore regions."""
    rows, regions = record["annotations"].rows, np.reshape(record["ignore_regions"], (-1, 4))
    boxes = np.concatenate([rows["bbox"], regions])
    boxes[:, 2:] += boxes[:, :2]
    return boxes, np.append(np.where(rows["iscrowd"], IGNORE, rows["category_id"]), np.full(len(regions), IGNORE))
