"""Faster R-CNN with the adversary on its backbone's features (the paper's Figure 2)."""

import math
from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from detectron2.modeling import META_ARCH_REGISTRY, GeneralizedRCNN
from detectron2.structures import ImageList
from torch import Tensor, nn

import vantage.models.timm_backbone  # noqa: F401  (registers timm's backbones)
from ndft.adversary import Adversary
from vantage.engine.batches import Example
from vantage.errors import InputError


@META_ARCH_REGISTRY.register()
class NDFTRCNN(GeneralizedRCNN):
    """The backbone is the paper's f_T, and the RPN and RoI heads are f_O. Inference is the stock class's.

    To train, each input also holds "nuisances": one label for each of the adversary's heads.
    """

    @configurable
    def __init__(self, *, adversary: Adversary | None = None, adversary_feature: str = "", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.adversary, self.adversary_feature = adversary, adversary_feature
        self._layout = torch.channels_last

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        parts: dict[str, Any] = super().from_config(cfg)
        if not cfg.NDFT.GAMMA:
            return parts
        head, shapes = cfg.NDFT.HEAD, parts["backbone"].output_shape()
        if head.IN_FEATURE not in shapes:
            raise InputError(
                f"NDFT.HEAD.IN_FEATURE is '{head.IN_FEATURE}', but the backbone gives {', '.join(shapes)}."
            )
        # Built last, so that the detector's random start does not depend on whether there are heads.
        adversary = Adversary(
            shapes[head.IN_FEATURE].channels,
            dict(zip(cfg.NDFT.GAMMA, cfg.NDFT.HEAD.CLASSES, strict=True)),
            cfg.NDFT.GAMMA,
            objective=cfg.NDFT.OBJECTIVE,
            levels=head.LEVELS,
            width=head.WIDTH,
            queue_size=cfg.NDFT.QUEUE_SIZE,
        )
        return parts | {"adversary": adversary, "adversary_feature": head.IN_FEATURE}

    def forward(self, batched_inputs: list[Example], adversarial: bool = True) -> Any:
        if not self.training:
            return self.inference(batched_inputs)
        images = self.preprocess_image(batched_inputs)
        targets = [example["instances"].to(self.device) for example in batched_inputs]
        features = self.backbone(images.tensor)
        proposals, rpn_losses = self.proposal_generator(images, features, targets)
        _, roi_losses = self.roi_heads(images, features, proposals, targets)
        return rpn_losses | roi_losses | (self._face_adversary(batched_inputs, images, features) if adversarial else {})

    @torch.no_grad()
    def show_adversary(self, batched_inputs: list[Example]) -> None:
        """Queue these frames' features for the heads, without running the detection heads."""
        images = self.preprocess_image(batched_inputs)
        self._face_adversary(batched_inputs, images, self.backbone(images.tensor))

    def feature_maps(self, batched_inputs: list[Example], name: str) -> list[Tensor]:
        """Each input's (C, H, W) map without its padding. A name that the backbone lacks stands for its last map."""
        images, shapes = self.preprocess_image(batched_inputs), self.backbone.output_shape()
        name = name if name in shapes else list(shapes)[-1]
        maps, sizes = self.backbone(images.tensor)[name], self._valid_sizes(images, name)
        return [one[:, :height, :width] for one, (height, width) in zip(maps, sizes, strict=True)]

    def preprocess_image(self, batched_inputs: list[Example]) -> ImageList:
        images = super().preprocess_image(batched_inputs)
        images.tensor = images.tensor.contiguous(memory_format=self._layout)
        return images

    def use_layout(self, layout: torch.memory_format) -> None:
        self._layout = layout
        self.to(memory_format=layout)

    def convolutional_parts(self) -> list[nn.Module]:
        """The modules that never touch a box coordinate, and so can compute in half precision."""
        box_head = self.roi_heads.res5 if hasattr(self.roi_heads, "res5") else self.roi_heads.box_head
        return [self.backbone, self.proposal_generator.rpn_head, box_head]

    def _face_adversary(
        self, inputs: list[Example], images: ImageList, features: dict[str, Tensor]
    ) -> dict[str, Tensor]:
        if self.adversary is None:
            return {}
        valid = self._valid_sizes(images, self.adversary_feature)
        labels = torch.tensor([example["nuisances"] for example in inputs], device=self.device)
        losses: dict[str, Tensor] = self.adversary(features[self.adversary_feature], labels, valid)
        return losses

    def _valid_sizes(self, images: ImageList, feature: str) -> list[tuple[int, int]]:
        stride = self.backbone.output_shape()[feature].stride
        return [(math.ceil(height / stride), math.ceil(width / stride)) for height, width in images.image_sizes]
