"""Complete a config from the training data: classes, nuisance heads and geometry."""

import logging
from collections.abc import Sequence

from detectron2.config import CfgNode

from ndft.anchors import fit_geometry
from ndft.config import default_config
from ndft.ranging import check_ranging, fit_ranging
from vantage.curation.checks import SHARES, are_shares
from vantage.data.annotations import all_boxes
from vantage.data.catalog import category_ids, dataset_nuisances, training_classes
from vantage.data.dataset import Record
from vantage.data.nuisances import Nuisance
from vantage.data.unlabelled import UNLABELLED, unlabelled_records
from vantage.detect.spec import is_one_stage
from vantage.errors import InputError, choose, suggest
from vantage.geometry.views import require_scale
from vantage.models.config import merge, require_at_least
from vantage.telemetry.conditions import column_key

logger = logging.getLogger(__name__)

_BOX_LOSSES = ("smooth_l1", "giou", "diou", "ciou")
_LEAST = {
    0: (
        "NDFT.WARMUP_FRACTION",
        "NDFT.RESTART_PERIOD",
        "INPUT.SCALE",
        "INPUT.OBJECT_CROP.SIZE",
        "NDFT.HEAD.LR",
        "INPUT.OBJECT_CROP.LARGEST",
        "DATALOADER.CACHE_GB",
        "MODEL.DENSE_HEAD.NUM_CONV",
        "MODEL.DENSE_HEAD.SCALE_LOSS_WEIGHT",
    ),
    1: (
        "NDFT.HEAD_STEPS",
        "NDFT.QUEUE_SIZE",
        "NDFT.HEAD.BATCH_SIZE",
        "NDFT.MONITOR.WINDOW",
        "INPUT.OBJECT_CROP.ZOOM",
        "MODEL.RPN.POSITIVES_PER_OBJECT",
        "MODEL.RPN.PRE_NMS_TOPK_TEST",
    ),
    8: ("NDFT.HEAD.WIDTH",),
}


def fit_config(cfg: CfgNode, records: Sequence[Record]) -> None:
    for least, keys in _LEAST.items():
        for key in keys:
            require_at_least(cfg, key, least)
    check_ranging(cfg)
    require_scale(cfg.TEST.SCALE or None)
    if cfg.MODEL.MASK_ON or cfg.MODEL.KEYPOINT_ON or cfg.MODEL.LOAD_PROPOSALS or cfg.INPUT.CROP.ENABLED:
        raise InputError("NDFT trains boxes from images: turn off MASK_ON, KEYPOINT_ON, LOAD_PROPOSALS and INPUT.CROP.")
    for part in ("RPN", "ROI_BOX_HEAD"):
        choose(f"MODEL.{part}.BBOX_REG_LOSS_TYPE", cfg.MODEL[part].BBOX_REG_LOSS_TYPE, dict.fromkeys(_BOX_LOSSES))
    require_at_least(cfg, "MODEL.ROI_HEADS.SCORE_THRESH_TEST", 0, below=1)
    require_at_least(cfg, "TEST.DETECTIONS_PER_IMAGE", 1)
    _check_crops(cfg)
    _require_boxes(records)
    _fit_classes(cfg)
    require_at_least(cfg, "DATALOADER.UNLABELLED_SHARE", 0, below=1)
    _fit_nuisances(cfg, [*records, *unlabelled_records(cfg.DATASETS.UNLABELLED)])
    if cfg.INPUT.RANGING.ENABLED:
        fit_ranging(cfg, records)
    if not cfg.INPUT.RANGING.ENABLED:
        cfg.INPUT.RANGING.TOLD = []
    if cfg.INPUT.FIT_TO_BOXES:
        fit_geometry(cfg, records)
    elif cfg.INPUT.OBJECT_CROP.ENABLED and not (cfg.INPUT.SCALE and cfg.INPUT.OBJECT_CROP.SIZE):
        raise InputError("INPUT.OBJECT_CROP needs INPUT.SCALE and INPUT.OBJECT_CROP.SIZE, or INPUT.FIT_TO_BOXES True.")
    if is_one_stage(cfg):  # its pyramid needs whole cells
        step = max(16, *(2 ** int(level[1:]) for level in cfg.MODEL.RPN.IN_FEATURES))
        cfg.INPUT.OBJECT_CROP.SIZE += -cfg.INPUT.OBJECT_CROP.SIZE % step


def _check_crops(cfg: CfgNode) -> None:
    for key, least, below in (("LIGHT", 0, 4), ("BLUR", 0, 1.001), ("STRETCH", 1, 4), ("FADE", 0, 1.001)):
        require_at_least(cfg, f"INPUT.AUGMENT.{key}", least, below)
    if is_one_stage(cfg) and not cfg.INPUT.OBJECT_CROP.ENABLED:
        raise InputError("The one-stage detector trains on crops. To train on whole frames, use the preset light-rcnn.")
    is_augmented = cfg.INPUT.AUGMENT != default_config().INPUT.AUGMENT
    if not is_one_stage(cfg) and (is_augmented or cfg.INPUT.RANGING.TOLD):
        raise InputError("INPUT.AUGMENT and INPUT.RANGING.TOLD are for the one-stage detector, as in the preset fast.")


def _require_boxes(records: Sequence[Record]) -> None:
    _, boxes = all_boxes(records, crowds=False)
    if not len(boxes):
        raise InputError("The training split has no boxes.")
    if are_shares(boxes):
        raise InputError(f"In the training split, {SHARES}")


def _fit_classes(cfg: CfgNode) -> None:
    cfg.MODEL.CLASS_NAMES, cfg.MODEL.CATEGORY_IDS = training_classes(cfg), category_ids(cfg.DATASETS.TRAIN[0])
    cfg.MODEL.THRESHOLDS = []
    cfg.MODEL.ROI_HEADS.NUM_CLASSES = len(cfg.MODEL.CLASS_NAMES)


def _fit_nuisances(cfg: CfgNode, records: Sequence[Record]) -> None:
    """Save the classes that were chosen from the data, and keep only the heads that have something to learn."""
    frames = [record["conditions"] for record in records]
    defined = {nuisance.name for nuisance in dataset_nuisances(cfg, cfg.DATASETS.TRAIN[0])}
    columns = {column for frame in frames for column in frame}
    named = dict.fromkeys(map(str, cfg.DATALOADER.BALANCE), "DATALOADER.BALANCE") | dict.fromkeys(
        cfg.NDFT.GAMMA, "NDFT.GAMMA"
    )
    for name in sorted(named.keys() - defined):  # a column needs no definition to be a nuisance
        if column_key(name) not in columns:
            advice = suggest(name, defined | columns) or f" The columns are: {', '.join(sorted(columns)) or 'none'}."
            raise InputError(f"{named[name]} names '{name}', which is neither a nuisance nor a column.{advice}")
        merge(cfg.NUISANCES, {name: {}}, named[name])

    nuisances = {}
    for given in dataset_nuisances(cfg, cfg.DATASETS.TRAIN[0]):
        nuisances[given.name] = fitted = given.fit(frames)
        if fitted != given and fitted.classes:
            merge(cfg.NUISANCES, {fitted.name: fitted.to_config()}, "the training split")

    for name in cfg.DATALOADER.BALANCE:
        if lack := nuisances[name].lack([record["conditions"] for record in records if UNLABELLED not in record]):
            raise InputError(f"DATALOADER.BALANCE: in the training split, the nuisance '{name}' {lack}.")
    wanted = list(cfg.NDFT.GAMMA)
    for name in wanted:
        require_at_least(cfg, f"NDFT.GAMMA.{name}", 0)
        if lack := nuisances[name].lack(frames):
            _leave_out(cfg, nuisances[name], lack)
    if wanted and not cfg.NDFT.GAMMA:
        logger.warning("No nuisance is left, so this run trains a plain detector.")
    cfg.NDFT.HEAD.CLASSES = [len(nuisances[name].classes) for name in cfg.NDFT.GAMMA]


def _leave_out(cfg: CfgNode, nuisance: Nuisance, lack: str) -> None:
    problem = f"In the training split, the nuisance '{nuisance.name}' {lack}"
    if cfg.NDFT.REQUIRE_LABELS and cfg.NDFT.GAMMA[nuisance.name]:
        raise InputError(
            f"{problem}.\nGive the dataset a conditions.csv with the columns file and {nuisance.column} "
            "(`vantage label` completes one from a few frames; UAVDT has its M_attr folder),\n"
            "or train without this nuisance: NDFT.REQUIRE_LABELS False."
        )
    logger.warning("%s, so it is left out.", problem)
    del cfg.NDFT.GAMMA[nuisance.name]
