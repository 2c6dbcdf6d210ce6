"""NDFT's config keys. docs/training.md explains them."""

from detectron2.config import CfgNode, get_cfg

from vantage.models import config

PRESETS = config.presets_of(__file__)


def add_ndft_config(cfg: CfgNode) -> None:
    """To Detectron2's `get_cfg()`, after which `merge_from_file` takes the presets."""
    config.add_shared_config(cfg)
    cfg.MODEL.META_ARCHITECTURE = "NDFTRCNN"
    cfg.MODEL.PROPOSAL_GENERATOR.NAME = "IgnoringRPN"
    cfg.MODEL.ROI_HEADS.NAME = "IgnoringRes5ROIHeads"
    cfg.MODEL.THRESHOLDS = []
    cfg.MODEL.RPN.POSITIVES_PER_OBJECT = 6
    cfg.MODEL.ROI_BOX_HEAD.CONTEXT = 1.4
    cfg.MODEL.DENSE_HEAD = CfgNode({"NUM_CONV": 1, "SCALE_LOSS_WEIGHT": 0.2})
    cfg.DATALOADER.CACHE_GB = 4.0
    cfg.DATALOADER.BALANCE = []
    cfg.DATALOADER.UNLABELLED_SHARE = 0.25
    cfg.DATASETS.UNLABELLED = ()
    cfg.TEST.DETECTIONS_PER_IMAGE = 500
    cfg.TEST.PROTOCOL = ""

    cfg.INPUT.FIT_TO_BOXES = False
    cfg.INPUT.SCALE = 0.0
    cfg.INPUT.OBJECT_CROP = CfgNode()
    cfg.INPUT.OBJECT_CROP.ENABLED = False
    cfg.INPUT.OBJECT_CROP.SIZE = 0
    cfg.INPUT.OBJECT_CROP.MARGIN = 1.1
    cfg.INPUT.OBJECT_CROP.ZOOM = 1.2
    cfg.INPUT.OBJECT_CROP.ANYWHERE = 0.4
    cfg.INPUT.OBJECT_CROP.CLASS_BALANCE = 0.7
    cfg.INPUT.OBJECT_CROP.LARGEST = 0
    cfg.INPUT.OBJECT_SIZES = []
    cfg.INPUT.AUGMENT = CfgNode({"LIGHT": 0.0, "BLUR": 0.0, "STRETCH": 1.0, "TURNS": False, "FADE": 0.0})
    cfg.INPUT.RANGING = CfgNode()
    cfg.INPUT.RANGING.ENABLED = False
    cfg.INPUT.RANGING.ALTITUDE_M = 0.0
    cfg.INPUT.RANGING.PITCH_DEG = 0.0
    cfg.INPUT.RANGING.FOCAL_PX = 0.0
    cfg.INPUT.RANGING.MAX_ZOOM = 2.5
    cfg.INPUT.RANGING.JITTER = 1.25
    cfg.INPUT.RANGING.DROPOUT = 0.15
    cfg.INPUT.RANGING.TOLD = []
    cfg.INPUT.RANGING.SPAN = []
    cfg.INPUT.RANGING.NOISE = 1.2

    cfg.NDFT = CfgNode()
    cfg.NDFT.GAMMA = CfgNode(new_allowed=True)
    cfg.NDFT.REQUIRE_LABELS = True
    cfg.NDFT.OBJECTIVE = "entropy"
    cfg.NDFT.SCHEDULE = "monitor"
    cfg.NDFT.WARMUP_FRACTION = 0.5
    cfg.NDFT.RESTART_PERIOD = 1000
    cfg.NDFT.HEAD_STEPS = 250
    cfg.NDFT.HEAD = CfgNode()
    cfg.NDFT.HEAD.KIND = "pooled"
    cfg.NDFT.HEAD.IN_FEATURE = "res4"
    cfg.NDFT.HEAD.CLASSES = []
    cfg.NDFT.HEAD.LEVELS = (14, 7, 4)
    cfg.NDFT.HEAD.WIDTH = 2048
    cfg.NDFT.HEAD.LR = 1e-3
    cfg.NDFT.HEAD.BATCH_SIZE = 32
    cfg.NDFT.QUEUE_SIZE = 256
    cfg.NDFT.MONITOR = CfgNode({"ACCURACY": 0.9, "WINDOW": 128, "MAX_STEPS": 10})
    cfg.NDFT.REPLAY = CfgNode({"BETA": 0.99})


def default_config() -> CfgNode:
    add_ndft_config(cfg := get_cfg())
    return cfg
