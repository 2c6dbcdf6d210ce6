"""Detectron2's segmentor, with θ passed to its head (the paper's Figure 4)."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from detectron2.modeling import META_ARCH_REGISTRY, SemanticSegmentor
from detectron2.modeling.postprocessing import sem_seg_postprocess
from detectron2.structures import ImageList
from torch import Tensor

import vantage.models.timm_backbone  # noqa: F401  (registers timm's backbones)
from vantage.engine.batches import Example
from vantage.masks.pictures import UNLABELLED


@META_ARCH_REGISTRY.register()
class PoseSegmentor(SemanticSegmentor):
    """The paper's Ψ. Each input may hold "theta", standardised; without it, θ is estimated."""

    def forward(self, batched_inputs: list[Example]) -> Any:
        if not self.training:
            # One at a time: padding to a neighbour's size would change an image's filter.
            return [{"sem_seg": self._infer(example)} for example in batched_inputs]
        images, theta = self._prepare(batched_inputs)
        labels = [example["sem_seg"].to(self.device) for example in batched_inputs]
        targets = ImageList.from_tensors(labels, self.backbone.size_divisibility, UNLABELLED).tensor.long()
        logits, estimate = self.logits(images, theta)
        return self.sem_seg_head.losses(logits, targets, estimate, theta)

    def logits(self, images: Tensor, theta: Tensor) -> tuple[Tensor, Tensor]:
        """From normalised, padded (N, 3, H, W) to (N, classes, H, W), and the estimate of θ."""
        logits, estimate = self.sem_seg_head(self.backbone(images), theta)
        return F.interpolate(logits, images.shape[2:], mode="bilinear").contiguous(), estimate

    def _infer(self, example: Example) -> Tensor:
        size = example["image"].shape[1:]
        wanted = example.get("height", size[0]), example.get("width", size[1])
        logits = self.logits(*self._prepare([example]))[0][0]
        return logits[:, : size[0], : size[1]] if wanted == size else sem_seg_postprocess(logits, size, *wanted)

    def _prepare(self, inputs: list[Example]) -> tuple[Tensor, Tensor]:
        images = [(example["image"].to(self.device) - self.pixel_mean) / self.pixel_std for example in inputs]
        batch = ImageList.from_tensors(images, self.backbone.size_divisibility).tensor
        theta = torch.tensor([example.get("theta", math.nan) for example in inputs], device=self.device)
        return batch.contiguous(memory_format=torch.channels_last), theta
