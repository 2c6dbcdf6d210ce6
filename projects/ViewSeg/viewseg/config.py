"""ViewSeg's config keys. projects/ViewSeg/README.md explains them."""

from detectron2.config import CfgNode, get_cfg

from vantage.models import config

PRESETS = config.presets_of(__file__)


def add_viewseg_config(cfg: CfgNode) -> None:
    """To Detectron2's `get_cfg()`, after which `merge_from_file` takes the presets."""
    config.add_shared_config(cfg)
    cfg.MODEL.META_ARCHITECTURE = "PoseSegmentor"
    cfg.MODEL.BACKBONE.NAME = "build_segnet_backbone"
    cfg.MODEL.SEGNET = CfgNode({"WIDTH": 64})
    cfg.MODEL.SEM_SEG_HEAD.NAME = "SegNetHead"
    cfg.MODEL.SEM_SEG_HEAD.CHANNELS = (24, 48, 64, 96)
    cfg.MODEL.SEM_SEG_HEAD.IOU_WEIGHT = 0.0
    cfg.MODEL.SEM_SEG_HEAD.CLASS_BALANCE = 0.0

    cfg.INPUT.SCALE = 0.0
    cfg.INPUT.PATCH = CfgNode({"SIZE": 0, "ZOOM": (1.0, 1.0), "ROTATION": 0.0, "COLOUR": 0.0, "CLASS_BALANCE": 0.0})

    cfg.VIEWSEG = CfgNode()
    cfg.VIEWSEG.LABELS = "chained"
    cfg.VIEWSEG.AERIAL_FRAMES = 0
    cfg.VIEWSEG.FLOW = "dis"
    cfg.VIEWSEG.STREET_FRACTION = 0.25
    cfg.VIEWSEG.STREET_SHARE = 0.67
    cfg.VIEWSEG.SELF_TRAINING = CfgNode({"ROUNDS": 0, "FRACTION": 0.5, "TRUST": 0.35, "PARALLAX": True})
    cfg.VIEWSEG.TEACHER = CfgNode({"MODEL": "", "CONFIG": "", "CLASSES": ""})
    cfg.VIEWSEG.FILTER = CfgNode({"STAGES": 1, "PER_CHANNEL": False})
    cfg.VIEWSEG.THETA = CfgNode({"COLUMN": "", "MEAN": 0.0, "SPREAD": 1.0, "ESTIMATE": False})


def default_config() -> CfgNode:
    add_viewseg_config(cfg := get_cfg())
    return cfg
