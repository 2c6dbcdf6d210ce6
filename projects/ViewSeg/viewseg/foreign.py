"""Other people's segmenters, to label the street: an ONNX file, or a Detectron2 checkpoint with its config."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
import torch.nn.functional as F
from detectron2.modeling import build_model
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor

from vantage.errors import InputError
from vantage.files import read_yaml
from vantage.masks.class_lists import read_code
from vantage.masks.codes import MaskCode
from vantage.masks.pictures import UNLABELLED
from vantage.media.images import Pixels, resize
from vantage.models import config
from vantage.models.checkpoint import Checkpoint
from vantage.models.hardware import pick_device
from vantage.models.onnx_model import OnnxModel, Preprocessing
from vantage.models.weights import load_weights
from viewseg.config import PRESETS, add_viewseg_config
from viewseg.segmenter import VOID, Segmenter, TorchSegmenter

_IMAGENET = Preprocessing("RGB", [255 * v for v in IMAGENET_DEFAULT_MEAN], [255 * v for v in IMAGENET_DEFAULT_STD], 1)
_MULTIPLE = 32


class ForeignOnnx(Segmenter):
    """Takes (1, 3, H, W) floats, and gives (1, classes, h, w) scores or (1, h, w) labels.

    Args:
        settings: a YAML file with any of `channels`, `mean` and `std`, from 0 to 255. ImageNet's are the default.
    """

    def __init__(self, model: OnnxModel, code: MaskCode, settings: str) -> None:
        self.model, self.classes = model, _outputs(code)
        stated = read_yaml(Path(settings)) if settings else {}
        if stated.keys() - {"channels", "mean", "std"} or stated.get("channels", "RGB") not in ("RGB", "BGR"):
            raise InputError(f"{settings}: for an ONNX model, the keys are channels (RGB or BGR), mean and std.")
        if not all(isinstance(stated[key], list) and len(stated[key]) == 3 for key in stated.keys() - {"channels"}):
            raise InputError(f"{settings}: mean and std are lists of three numbers.")
        self._preprocessing = replace(_IMAGENET, **stated)
        (self._name, self._shape), *others = model.inputs.items()
        if others or len(self._shape) != 4 or (isinstance(self._shape[1], int) and self._shape[1] != 3):
            raise InputError(f"{model.path} must take one input, of the shape (1, 3, height, width).")

    def logits(self, image: Pixels, theta: float) -> Tensor:
        height, width = (
            fixed if isinstance(fixed, int) else side + -side % _MULTIPLE
            for fixed, side in zip(self._shape[2:], image.shape, strict=False)
        )
        output = torch.from_numpy(self.model({self._name: self._preprocessing(resize(image, width, height))})[0])
        is_labels = output.ndim == 3 or output.shape[1] == 1
        count = int(output.max()) + 1 if is_labels else output.shape[1]
        if count > len(self.classes) or (count < len(self.classes) and not is_labels):
            raise InputError(f"{self.model.path} gives {count} classes, but {len(self.classes)} were stated for it.")
        if is_labels:
            output = F.one_hot(output.reshape(1, *output.shape[-2:]).long(), len(self.classes)).permute(0, 3, 1, 2)
        return F.interpolate(output.float(), image.shape[:2], mode="bilinear")[0]


def load_foreign(checkpoint: Checkpoint, classes: str, settings: str, device: str) -> Segmenter:
    if not classes:
        raise InputError(
            f"{checkpoint.source} was not written by Vantage, so its classes must be stated: "
            "a classes.txt, or a name such as cityscapes-train-ids."
        )
    code = read_code(classes)
    if checkpoint.exported:
        return ForeignOnnx(checkpoint.exported.on(device), code, settings)
    if not settings:
        raise InputError(f"{checkpoint.source} was not written by Vantage, so it needs its Detectron2 config too.")
    cfg = config.default_config()
    stock = cfg.MODEL.clone()
    add_viewseg_config(cfg)
    cfg.MODEL.merge_from_other_cfg(stock)
    for source, values in config.read_layers(config.find_config(settings, PRESETS), PRESETS):
        config.merge(cfg, values, str(source))
    cfg.MODEL.CLASS_NAMES, cfg.MODEL.DEVICE = _outputs(code), str(pick_device(device))
    if (count := cfg.MODEL.SEM_SEG_HEAD.NUM_CLASSES) != len(cfg.MODEL.CLASS_NAMES):
        raise InputError(f"{settings} gives {count} classes, but {len(cfg.MODEL.CLASS_NAMES)} were stated for it.")
    if cfg.MODEL.META_ARCHITECTURE not in ("SemanticSegmentor", "PanopticFPN"):
        raise InputError(f"{settings}: MODEL.META_ARCHITECTURE must be SemanticSegmentor or PanopticFPN.")
    with config.building(settings):
        model = build_model(cfg)
    load_weights(model, model.state_dict(), checkpoint)
    return TorchSegmenter(cfg, model)


def _outputs(code: MaskCode) -> Sequence[str]:
    """The class that each of a model's outputs stands for."""
    count = max(value for value in code.values if value != UNLABELLED) + 1
    if count > len(code.classes) and code.values.get(count - 1) == UNLABELLED:  # CamVid's void, which no model gives
        count -= 1
    labels = (code.values.get(value, UNLABELLED) for value in range(count))
    return [VOID if label == UNLABELLED else code.classes[label] for label in labels]
