"""Complete a config from the training data: classes, nuisance heads and geometry."""

import logging
from collections import Counter
from collections.abc import Sequence

from detectron2.config import CfgNode
from detectron2.data import MetadataCatalog

from ndft.geometry import fit_geometry
from vantage.data.catalog import category_ids, dataset_nuisances
from vantage.data.dataset import Record
from vantage.data.nuisances import UNKNOWN, Nuisance
from vantage.engine.config import merge, require_at_least
from vantage.errors import InputError, suggest

logger = logging.getLogger(__name__)

_LEAST = {
    0: ("NDFT.WARMUP_FRACTION", "NDFT.RESTART_PERIOD", "INPUT.SCALE", "INPUT.OBJECT_CROP.SIZE", "NDFT.HEAD.LR"),
    1: ("NDFT.HEAD_STEPS", "NDFT.QUEUE_SIZE", "NDFT.HEAD.BATCH_SIZE", "NDFT.MONITOR.WINDOW", "INPUT.OBJECT_CROP.ZOOM"),
    8: ("NDFT.HEAD.WIDTH",),
}


def fit_config(cfg: CfgNode, records: Sequence[Record]) -> None:
    for least, keys in _LEAST.items():
        for key in keys:
            require_at_least(cfg, key, least)
    if cfg.MODEL.MASK_ON or cfg.MODEL.KEYPOINT_ON or cfg.MODEL.LOAD_PROPOSALS or cfg.INPUT.CROP.ENABLED:
        raise InputError("NDFT trains boxes from images: turn off MASK_ON, KEYPOINT_ON, LOAD_PROPOSALS and INPUT.CROP.")
    if not any(not box["iscrowd"] for record in records for box in record["annotations"]):
        raise InputError("The training split has no boxes.")
    _fit_classes(cfg)
    _fit_nuisances(cfg, records)
    if cfg.INPUT.FIT_TO_BOXES:
        fit_geometry(cfg, records)
    elif cfg.INPUT.OBJECT_CROP.ENABLED and not (cfg.INPUT.SCALE and cfg.INPUT.OBJECT_CROP.SIZE):
        raise InputError("INPUT.OBJECT_CROP needs INPUT.SCALE and INPUT.OBJECT_CROP.SIZE, or INPUT.FIT_TO_BOXES True.")


def _fit_classes(cfg: CfgNode) -> None:
    first, *others = cfg.DATASETS.TRAIN
    classes = list(MetadataCatalog.get(first).thing_classes)
    for name in others:
        if list(MetadataCatalog.get(name).thing_classes) != classes:
            raise InputError(f"{first} and {name} have different classes. Make them agree with DATASETS.CLASSES.")
    cfg.MODEL.CLASS_NAMES, cfg.MODEL.CATEGORY_IDS = classes, category_ids(first)
    cfg.MODEL.ROI_HEADS.NUM_CLASSES = len(classes)


def _fit_nuisances(cfg: CfgNode, records: Sequence[Record]) -> None:
    """Save the classes that were chosen from the data, and keep only the heads that have something to learn."""
    frames = [record["conditions"] for record in records]
    nuisances = {}
    for given in dataset_nuisances(cfg, cfg.DATASETS.TRAIN[0]):
        nuisances[given.name] = fitted = given.fit(frames)
        if fitted != given and fitted.classes:
            merge(cfg.NUISANCES, {fitted.name: fitted.to_config()}, "the training split")

    wanted = list(cfg.NDFT.GAMMA)
    for name in wanted:
        if name not in nuisances:
            advice = suggest(name, nuisances) or f" Define it: NUISANCES.{name}.COLUMN <a column of conditions.csv>."
            raise InputError(f"NDFT.GAMMA names the nuisance '{name}', which is not defined.{advice}")
        require_at_least(cfg, f"NDFT.GAMMA.{name}", 0)
        counts = Counter(nuisances[name].label(frame) for frame in frames)
        if len(counts.keys() - {UNKNOWN}) < 2:
            _leave_out(cfg, nuisances[name], counts)
    if wanted and not cfg.NDFT.GAMMA:
        logger.warning("No nuisance is left, so this run trains a plain detector.")
    cfg.NDFT.HEAD.CLASSES = [len(nuisances[name].classes) for name in cfg.NDFT.GAMMA]


def _leave_out(cfg: CfgNode, nuisance: Nuisance, counts: Counter[int]) -> None:
    present = [nuisance.classes[label] for label in counts if label != UNKNOWN]
    cause = f"has only the class '{present[0]}'" if present else f"has no labels (no frame has a usable {nuisance.column})"
    problem = f"In the training split, the nuisance '{nuisance.name}' {cause}"
    if cfg.NDFT.REQUIRE_LABELS and cfg.NDFT.GAMMA[nuisance.name]:
        source = "UAVDT's M_attr folder" if nuisance.column in ("altitude", "view") else "the flight logs"
        raise InputError(
            f"{problem}.\nAdd {source} to the dataset as docs/data.md describes (a conditions.csv with the columns "
            f"file and {nuisance.column}),\nor train without this nuisance: NDFT.REQUIRE_LABELS False."
        )
    logger.warning("%s, so it is left out.", problem)
    del cfg.NDFT.GAMMA[nuisance.name]
