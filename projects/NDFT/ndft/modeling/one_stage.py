"""A one-stage detector that is told its scale. From a batch to its losses, it never loops over images or waits."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from detectron2.config import CfgNode, configurable
from detectron2.modeling import META_ARCH_REGISTRY, Backbone, build_backbone, detector_postprocess
from detectron2.structures import Boxes, ImageList, Instances
from numpy.typing import NDArray
from torch import Tensor, nn

from ndft.adversary import Adversary
from ndft.modeling.augment import Augment
from ndft.modeling.batch import Batch
from ndft.modeling.dense_head import DenseHead, decode
from ndft.modeling.dense_loss import dense_losses, probability
from ndft.modeling.hidden import adversary_of, unpadded_maps
from vantage.detect.candidates import Selection
from vantage.detect.detector import Found
from vantage.engine.batches import Example
from vantage.errors import InputError
from vantage.geometry.telling import BAND_PX, SUBJECTS, Told, padded


@META_ARCH_REGISTRY.register()
class OneStageDetector(nn.Module):
    """The backbone is the paper's f_T, and the head is f_O. Only the head is told anything.

    Args:
        levels: the backbone's outputs that the head reads, finest first.
        subjects: what it heeds of what it is told: `scale`, `angle`, both or nothing.
        positives: the anchors that each object takes.

    Attributes:
        precision: what the backbone and the hidden layers compute in. Boxes, scores and losses are in fp32.
    """

    pixel_mean: Tensor
    pixel_std: Tensor
    heeded: Tensor

    @configurable
    def __init__(
        self,
        *,
        backbone: Backbone,
        head: DenseHead,
        augment: Augment,
        levels: Sequence[str],
        subjects: Sequence[str],
        pixel_mean: Sequence[float],
        pixel_std: Sequence[float],
        input_format: str,
        positives: int,
        loss_weights: dict[str, float],
        selection: Selection,
        adversary: Adversary | None = None,
        adversary_feature: str = "",
    ) -> None:
        super().__init__()
        self.backbone, self.head, self.augment, self.levels = backbone, head, augment, list(levels)
        channels = backbone.output_shape()[levels[-1]].channels
        self.scale_head = nn.Sequential(nn.Conv2d(channels, channels, 1), nn.ReLU(), nn.Conv2d(channels, 2, 1))
        self.is_told, self.input_format, self.precision = bool(subjects), input_format, torch.float32
        self.positives, self.loss_weights, self.selection = positives, loss_weights, selection
        self.size_divisibility = max(BAND_PX, backbone.size_divisibility, *head.strides)
        self.adversary, self.adversary_feature = adversary, adversary_feature
        for name, values in (("pixel_mean", pixel_mean), ("pixel_std", pixel_std)):
            self.register_buffer(name, torch.tensor(values).view(3, 1, 1), persistent=False)
        heeded = torch.tensor([float(subject in subjects) for subject in SUBJECTS])
        self.register_buffer("heeded", heeded.repeat_interleave(2), persistent=False)

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        model, given, backbone = cfg.MODEL, cfg.INPUT, build_backbone(cfg)
        shapes, sizes = [backbone.output_shape()[name] for name in model.RPN.IN_FEATURES], model.ANCHOR_GENERATOR.SIZES
        if [len(level) for level in sizes] != [1] * len(shapes):
            raise InputError(f"MODEL.ANCHOR_GENERATOR.SIZES must hold one size for each of the {len(shapes)} levels.")
        strides, sizes = [shape.stride for shape in shapes], [level[0] for level in sizes]
        weight = model.RPN.LOSS_WEIGHT
        return {
            "backbone": backbone,
            "head": DenseHead(
                shapes[0].channels, model.ROI_HEADS.NUM_CLASSES, strides, sizes, model.DENSE_HEAD.NUM_CONV
            ),
            "augment": Augment(given.OBJECT_CROP.SIZE, given.AUGMENT.BLUR > 0, given.AUGMENT.LIGHT > 0),
            "levels": model.RPN.IN_FEATURES,
            "subjects": given.RANGING.TOLD,
            "pixel_mean": model.PIXEL_MEAN,
            "pixel_std": model.PIXEL_STD,
            "input_format": given.FORMAT,
            "positives": model.RPN.POSITIVES_PER_OBJECT,
            "loss_weights": {
                "loss_cls": weight,
                "loss_box_reg": weight * model.RPN.BBOX_REG_LOSS_WEIGHT,
                "loss_scale": model.DENSE_HEAD.SCALE_LOSS_WEIGHT,
            },
            "selection": Selection.from_config(cfg),
        } | adversary_of(cfg, backbone)

    def forward(self, batch: Batch | list[Example], adversarial: bool = True) -> Any:
        """A `Batch` gives losses. Detectron2's list of dicts gives its results, with nothing told."""
        if isinstance(batch, list):
            return self._instances(batch)
        features = self.features(self._crops(batch))
        anchors, deltas, logits, estimate = self._predict(features, batch.told)
        losses = dense_losses(anchors, decode(deltas, anchors), logits, batch.boxes, batch.labels, self.positives)
        if estimate is not None:
            is_known, scale = batch.scales.unbind(dim=1)
            losses["loss_scale"] = (is_known * F.smooth_l1_loss(estimate, scale, reduction="none", beta=0.1)).mean()
        losses = {name: loss * self.loss_weights[name] for name, loss in losses.items()}
        if adversarial and self.adversary is not None:
            losses |= self.adversary(features[self.adversary_feature], batch.nuisances)
        return losses

    @torch.no_grad()
    def detect(self, images: NDArray[np.uint8], told: Told | None) -> Found:
        """As a `vantage.detect.Detector`."""
        device, (count, height, width, _) = self.pixel_mean.device, images.shape
        pixels = torch.from_numpy(images).to(device)
        # Row by row, since a CPU is slow to broadcast along three channels.
        rows = (pixels.flip(3) if self.input_format == "BGR" else pixels).flatten(2).float()
        rows.sub_(self.pixel_mean.flatten().repeat(width)).div_(self.pixel_std.flatten().repeat(width))
        right, bottom = (-side % self.size_divisibility for side in (width, height))
        batch = F.pad(rows.to(self.precision), (0, 3 * right, 0, bottom)).unflatten(2, (-1, 3)).permute(0, 3, 1, 2)
        candidates = self.candidates(batch, torch.from_numpy(padded(told, count, batch.shape[2])).to(device))
        return self.selection(*(one.cpu().numpy() for one in candidates))

    def candidates(self, images: Tensor, told: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For normalised, padded images: the (B, K, 4) boxes with the highest (B, K) scores, and their labels."""
        anchors, deltas, logits, _ = self._predict(self.features(images), told)
        count, classes = int(logits.shape[1]), int(logits.shape[2])
        megapixels = math.ceil(int(images.shape[2]) * int(images.shape[3]) / 2**20)
        best, places = logits.flatten(1).topk(min(megapixels * self.selection.offered, count * classes))
        cells = places // classes
        boxes = decode(deltas.gather(1, cells[..., None].expand(-1, -1, 4)), anchors[cells])
        return boxes, probability(best), places - cells * classes

    def train_in(self, precision: torch.dtype) -> None:
        self.precision = precision

    def infer_in(self, precision: torch.dtype) -> None:
        """Also keep the weights in it, after which they cannot be trained."""
        self.precision = precision
        for part in (self.backbone, self.head.towers):
            part.to(precision)

    def features(self, images: Tensor) -> dict[str, Tensor]:
        with self._autocast(images):
            features: dict[str, Tensor] = self.backbone(images)
        return features

    @torch.no_grad()
    def show_adversary(self, batch: Batch) -> None:
        """Queue these crops' features for the heads, without running the detection head."""
        if self.adversary is not None:
            self.adversary(self.features(self._crops(batch))[self.adversary_feature], batch.nuisances)

    def feature_maps(self, inputs: list[Example], name: str) -> list[Tensor]:
        return unpadded_maps(self.backbone, self._image_list(inputs), name)

    def _crops(self, batch: Batch) -> Tensor:
        crops, is_inside = self.augment(batch)
        crops = ((crops.flip(1) if self.input_format == "BGR" else crops) - self.pixel_mean) / self.pixel_std
        return (crops * is_inside).contiguous(memory_format=torch.channels_last)

    def _predict(self, features: dict[str, Tensor], told: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
        """Anchors, deltas, logits, and its own (B,) estimate of the log scale, which stands in for one untold."""
        levels, estimate = [features[name] for name in self.levels], None
        if self.is_told:
            values, weights = self.scale_head(levels[-1].float()).flatten(2).unbind(dim=1)
            estimate = (values * weights.softmax(dim=1)).sum(dim=1)
            is_known, scale, angle = (told * self.heeded).split([1, 1, 2], dim=2)
            own = estimate.detach()[:, None, None] * float(self.loss_weights["loss_scale"] > 0)
            told = torch.cat([is_known, scale + (1 - is_known) * own, angle], dim=2)
        with self._autocast(told):
            hidden = self.head.hidden(levels, told if self.is_told else None)
        anchors, deltas, logits = self.head(hidden)
        return anchors, deltas, logits, estimate

    def _autocast(self, tensor: Tensor) -> torch.autocast:
        is_half = self.precision != torch.float32
        return torch.autocast(tensor.device.type, self.precision if is_half else None, is_half, cache_enabled=False)

    def _image_list(self, inputs: list[Example]) -> ImageList:
        images = [(one["image"].to(self.pixel_mean.device) - self.pixel_mean) / self.pixel_std for one in inputs]
        return ImageList.from_tensors(images, self.size_divisibility)

    @torch.no_grad()
    def _instances(self, inputs: list[Example]) -> list[dict[str, Instances]]:
        images = self._image_list(inputs)
        told = images.tensor.new_zeros(len(inputs), images.tensor.shape[2] // BAND_PX, 4)
        candidates = (one.cpu().numpy() for one in self.candidates(images.tensor, told))
        results = []
        for given, size, *own in zip(inputs, images.image_sizes, *candidates, strict=True):
            boxes, scores, labels = map(torch.from_numpy, self.selection.of_image(*own))
            found = Instances(size, pred_boxes=Boxes(boxes), scores=scores, pred_classes=labels)
            found = detector_postprocess(found, given.get("height", size[0]), given.get("width", size[1]))
            results.append({"instances": found})
        return results
