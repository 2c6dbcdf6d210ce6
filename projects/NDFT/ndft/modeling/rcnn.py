"""Faster R-CNN with the adversary on its backbone's features (the paper's Figure 2)."""

from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from detectron2.modeling import META_ARCH_REGISTRY, GeneralizedRCNN
from detectron2.structures import ImageList
from torch import Tensor

from ndft.adversary import Adversary
from ndft.modeling.hidden import adversary_of, unpadded_maps, valid_sizes
from vantage.engine.batches import Example
from vantage.models import hardware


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
        return parts | adversary_of(cfg, parts["backbone"])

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
        return unpadded_maps(self.backbone, self.preprocess_image(batched_inputs), name)

    def preprocess_image(self, batched_inputs: list[Example]) -> ImageList:
        images = super().preprocess_image(batched_inputs)
        images.tensor = images.tensor.contiguous(memory_format=self._layout)
        return images

    def use_layout(self, layout: torch.memory_format) -> None:
        self._layout = layout
        self.to(memory_format=layout)

    def train_in(self, precision: torch.dtype) -> None:
        """Only the modules that never touch a box coordinate can compute in half precision."""
        box_head = self.roi_heads.res5 if hasattr(self.roi_heads, "res5") else self.roi_heads.box_head
        for part in (self.backbone, self.proposal_generator.rpn_head, box_head):
            hardware.train_in(part, precision, self.device)

    def _face_adversary(
        self, inputs: list[Example], images: ImageList, features: dict[str, Tensor]
    ) -> dict[str, Tensor]:
        if self.adversary is None:
            return {}
        valid = valid_sizes(self.backbone, images, self.adversary_feature)
        labels = torch.tensor([example["nuisances"] for example in inputs], device=self.device)
        losses: dict[str, Tensor] = self.adversary(features[self.adversary_feature], labels, valid)
        return losses
