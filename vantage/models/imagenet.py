"""timm's ImageNet weights, for a timm backbone or for Detectron2's ResNet."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import timm
import torch
from detectron2.config import CfgNode
from detectron2.modeling.backbone.resnet import BottleneckBlock
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn

from vantage.data.dataset import Record, labelled_size
from vantage.errors import InputError
from vantage.media.images import UnreadableImageError, read_image, resize
from vantage.models.checkpoint import Checkpoint
from vantage.models.narrowing import imitate
from vantage.models.timm_backbone import TimmBackbone

KEYWORD = "imagenet"
_CROPS, _CROP_PX = 48, 128

logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
logging.getLogger("timm").setLevel(logging.ERROR)  # it lists the classifier's layers, which a backbone lacks

_RESNET_NAMES = (
    (r"^conv1\.", "stem.conv1."),
    (r"^bn1\.", "stem.conv1.norm."),
    (r"\.bn(\d)\.", r".conv\1.norm."),
    (r"\.downsample\.0\.", ".shortcut."),
    (r"\.downsample\.1\.", ".shortcut.norm."),
    *((rf"^layer{stage}\.", f"res{stage + 1}.") for stage in range(1, 5)),
)


def covers(name: str) -> bool:
    """Whether a classifier's weights should supply this tensor of a detector."""
    return name.startswith(("backbone.", "roi_heads.res5.")) and not name.startswith(("backbone.fpn_", "backbone.top_"))


def fetch(cfg: CfgNode, records: Sequence[Record]) -> Checkpoint:
    """The configured backbone's weights, from timm's cache or else from its hub."""
    name = _timm_name(cfg)
    try:
        if _is_timm(cfg):
            return _for_timm_backbone(cfg, records, name)
        return _for_resnet(cfg, name, timm.create_model(name, pretrained=True).state_dict())
    except InputError:
        raise
    except Exception as error:  # the hub client raises many kinds
        resnets = "" if _is_timm(cfg) else (
            "\n  MODEL.WEIGHTS R-101.pkl          Detectron2's ImageNet weights, or a Detectron2 detector"
            "\n  MODEL.RESNETS.DEPTH 50           a smaller backbone"
        )  # fmt: skip
        raise InputError(
            f"Could not get the ImageNet weights {name} ({type(error).__name__}). Add one of:\n"
            f"  MODEL.WEIGHTS model.safetensors  a copy from https://huggingface.co/timm/{name}{resnets}\n"
            '  MODEL.WEIGHTS ""                 random weights, to try the pipeline'
        ) from error


def from_file(cfg: CfgNode, records: Sequence[Record], classifier: Checkpoint) -> Checkpoint:
    """A timm or torchvision classifier that the user downloaded."""
    if not _is_timm(cfg):
        return _for_resnet(cfg, classifier.source, classifier.weights)
    try:
        return _for_timm_backbone(
            cfg, records, classifier.source, pretrained_cfg_overlay={"state_dict": classifier.weights}
        )
    except (RuntimeError, KeyError) as error:
        raise InputError(f"{classifier.source} does not hold the weights of {cfg.MODEL.TIMM.NAME}.") from error


def adopt_convention(cfg: CfgNode) -> None:
    """timm's weights expect normalised RGB, and a ResNet that strides in its 3x3 convolution."""
    default = timm.get_pretrained_cfg(cfg.MODEL.TIMM.NAME) if _is_timm(cfg) else None
    cfg.INPUT.FORMAT = "RGB"
    cfg.MODEL.PIXEL_MEAN = [round(255 * value, 3) for value in (default.mean if default else IMAGENET_DEFAULT_MEAN)]
    cfg.MODEL.PIXEL_STD = [round(255 * value, 3) for value in (default.std if default else IMAGENET_DEFAULT_STD)]
    cfg.MODEL.RESNETS.STRIDE_IN_1X1 = False


def start_without(model: nn.Module) -> None:
    """With random weights FrozenBN normalises nothing, and a deep ResNet overflows. Start its blocks as identities."""
    for block in model.modules():
        if isinstance(block, BottleneckBlock) and not list(block.conv3.norm.parameters()):
            nn.init.zeros_(block.conv3.weight)


def _is_timm(cfg: CfgNode) -> bool:
    return "timm" in cfg.MODEL.BACKBONE.NAME


def _timm_name(cfg: CfgNode) -> str:
    resnet = cfg.MODEL.RESNETS
    if _is_timm(cfg):
        return str(cfg.MODEL.TIMM.NAME)
    if resnet.NUM_GROUPS > 1:
        return f"resnext{resnet.DEPTH}_{resnet.NUM_GROUPS}x{resnet.WIDTH_PER_GROUP}d.tv_in1k"
    return f"resnet{resnet.DEPTH}.tv_in1k"


def _for_timm_backbone(cfg: CfgNode, records: Sequence[Record], source: str, **options: Any) -> Checkpoint:
    given = cfg.MODEL.TIMM
    build = partial(TimmBackbone, given.NAME, given.OUT_FEATURES, blocks=given.BLOCKS, pretrained=True, **options)
    backbone, narrowed = build(), build(width=given.WIDTH) if given.WIDTH != 1 else None
    adopt_convention(cfg)
    if narrowed and narrowed.output_shape() != backbone.output_shape():
        imitate(narrowed.timm, backbone.timm, _sample_crops(cfg, records))
        backbone = narrowed
    return Checkpoint(source, backbone.state_dict(), needs_matching=True)


def _sample_crops(cfg: CfgNode, records: Sequence[Record]) -> Tensor:
    """Normalised squares of training frames at the model's scale, around an object where there is one."""
    rng, crops = np.random.default_rng(0), []
    side = max(1, round(_CROP_PX / (cfg.INPUT.get("SCALE") or 1)))
    for record in (records[index] for index in rng.integers(len(records), size=_CROPS).tolist()):
        with suppress(UnreadableImageError):  # training names it
            image, boxes = read_image(record["file_name"], labelled_size(record)), record["annotations"].rows["bbox"]
            last = np.maximum(np.subtract(image.shape[1::-1], side), 0)
            left, top = (rng.choice(boxes)[:2] - side / 2 if len(boxes) else last / 2).clip(0, last).astype(int)
            crops.append(resize(image[top : top + side, left : left + side], _CROP_PX, _CROP_PX))
    if not crops:
        raise InputError(f"None of {_CROPS} training frames can be read. `vantage check` names the faults.")
    normalised = (np.array(crops) - cfg.MODEL.PIXEL_MEAN) / cfg.MODEL.PIXEL_STD
    return torch.from_numpy(normalised).float().permute(0, 3, 1, 2)


def _for_resnet(cfg: CfgNode, source: str, weights: dict[str, Tensor]) -> Checkpoint:
    renamed = {}
    for name, tensor in weights.items():
        for pattern, replacement in _RESNET_NAMES:
            name = re.sub(pattern, replacement, name)
        renamed[name] = tensor
    adopt_convention(cfg)
    return Checkpoint(source, renamed, needs_matching=True)
