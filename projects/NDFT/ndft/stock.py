"""Detectors that Detectron2's own tools trained."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from detectron2 import _C
from detectron2.config import CfgNode
from detectron2.data import MetadataCatalog
from torch import nn

from ndft.predictor import TorchDetector
from vantage.detect.loading import refuse_ultralytics_checkpoint
from vantage.errors import InputError
from vantage.files import read_text
from vantage.models.checkpoint import FINAL, Checkpoint, read_checkpoint

logger = logging.getLogger(__name__)


def read_any_checkpoint(source: str | Path) -> Checkpoint:
    """As `read_checkpoint`. Of a Detectron2 run that has not finished, it reads the newest."""
    path = Path(source).expanduser()
    if (newest := path / "last_checkpoint").is_file() and not (path / FINAL).is_file():
        source = path / Path(read_text(newest).strip()).name
    refuse_ultralytics_checkpoint(path)
    return read_checkpoint(source)


def config_beside(checkpoint: Checkpoint) -> str:
    """The one that Detectron2's training tools write into their output folder."""
    if not (beside := Path(checkpoint.source).with_name("config.yaml")).is_file():
        raise InputError(
            f"{checkpoint.source} was not written by Vantage, so it needs its Detectron2 config: --model-config."
        )
    return str(beside)


def stock_detector(
    cfg: CfgNode,
    checkpoint: Checkpoint,
    load: Callable[[CfgNode, Checkpoint], nn.Module],
    stated: Sequence[str],
    scored: Sequence[str],
) -> TorchDetector:
    """A stock checkpoint names no classes, and its weights alone say how many it has.

    Args:
        load: builds a config's model, with the checkpoint's weights.
        stated: the names that the user gives. Next come the config's, which `read_layers` takes from its training set.
        scored: those of the dataset that it is to be scored on, if there is one.
    """
    cfg = cfg.clone()
    _keep_boxes_only(cfg, checkpoint.source)
    head = cfg.MODEL.RETINANET if cfg.MODEL.META_ARCHITECTURE == "RetinaNet" else cfg.MODEL.ROI_HEADS
    head.NUM_CLASSES = _class_count(checkpoint)
    classes = _name_classes(checkpoint.source, head.NUM_CLASSES, stated, cfg.MODEL.CLASS_NAMES, scored)
    cfg.MODEL.CLASS_NAMES = classes
    if not cfg.MODEL.CATEGORY_IDS and classes == (coco := MetadataCatalog.get("coco_2017_train")).thing_classes:
        cfg.MODEL.CATEGORY_IDS = sorted(coco.thing_dataset_id_to_contiguous_id)
    if len(cfg.MODEL.CATEGORY_IDS) not in (0, len(classes)):
        raise InputError(f"{checkpoint.source} has {len(classes)} classes, but MODEL.CATEGORY_IDS has another length.")
    return TorchDetector(cfg, load(cfg, checkpoint), frame_size=None, nms_iou=head.NMS_THRESH_TEST)


def _keep_boxes_only(cfg: CfgNode, source: str) -> None:
    """Masks and keypoints are made from the boxes, so the boxes are the same without them."""
    model = cfg.MODEL
    if model.META_ARCHITECTURE in ("SemanticSegmentor", "ProposalNetwork"):
        raise InputError(f"{source} is configured as a {model.META_ARCHITECTURE}, which does not name objects.")
    if model.LOAD_PROPOSALS:
        raise InputError(f"{source} is configured as a Fast R-CNN, which needs proposals from elsewhere.")
    if model.ANCHOR_GENERATOR.NAME == "RotatedAnchorGenerator":
        raise InputError(f"{source} is configured for rotated boxes, but only upright ones can be used.")
    if model.DEVICE == "cpu" and model.RESNETS.DEFORM_MODULATED and any(model.RESNETS.DEFORM_ON_PER_STAGE):
        raise InputError(f"{source} has modulated deformable convolutions, which Detectron2 runs only on a GPU.")
    if model.DEVICE != "cpu" and any(model.RESNETS.DEFORM_ON_PER_STAGE) and not hasattr(_C, "deform_conv_forward"):
        raise InputError(f"{source} has deformable convolutions, which on a GPU need Detectron2 built from source.")
    model.MASK_ON = model.KEYPOINT_ON = False
    if model.META_ARCHITECTURE == "PanopticFPN":
        model.META_ARCHITECTURE = "GeneralizedRCNN"


def _class_count(checkpoint: Checkpoint) -> int:
    outputs = {name.removesuffix(".weight"): len(one) for name, one in checkpoint.weights.items() if one.ndim}
    for layer in ("roi_heads.box_predictor.cls_score", "roi_heads.box_predictor.0.cls_score"):  # plain, or a cascade
        if outputs.get(layer):
            return outputs[layer] - 1  # the background
    if outputs.get("head.cls_score") and outputs.get("head.bbox_pred"):  # RetinaNet, with four offsets an anchor
        return 4 * outputs["head.cls_score"] // outputs["head.bbox_pred"]
    raise InputError(f"{checkpoint.source} does not hold the class layer of a Detectron2 R-CNN or RetinaNet.")


def _name_classes(
    source: str, count: int, stated: Sequence[str], configured: Sequence[str], scored: Sequence[str]
) -> list[str]:
    if stated and len(stated) != count:
        raise InputError(f"{source} has {count} classes, but --model-classes names {len(stated)}.")
    if stated or len(configured) == count:
        return [str(name) for name in stated or configured]
    if len(scored) == count:
        logger.info("%s does not name its classes, so they are taken to be the dataset's, in order.", source)
        return list(scored)
    but = f", and the dataset has {len(scored)}" if scored else ""
    raise InputError(f"{source} does not name its {count} classes{but}. Give them in order with --model-classes.")
