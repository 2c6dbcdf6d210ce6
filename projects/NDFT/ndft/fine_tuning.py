"""Training on from one of our own runs: its network stays, and all that was fitted to its data is fitted anew."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from detectron2.config import CfgNode
from torch import Tensor

from vantage.errors import InputError
from vantage.models import imagenet
from vantage.models.checkpoint import Checkpoint, read_checkpoint
from vantage.models.jobs import NEEDS_CONFIG, Job
from vantage.models.loading import Models

logger = logging.getLogger(__name__)

# What decides the layers and their shapes.
_NETWORK = {
    "BACKBONE": ("NAME",),
    "TIMM": ("NAME", "OUT_FEATURES", "BLOCKS", "WIDTH"),
    "FPN": ("IN_FEATURES", "OUT_CHANNELS", "NORM"),
    "RESNETS": ("DEPTH", "OUT_FEATURES", "NUM_GROUPS", "WIDTH_PER_GROUP", "RES2_OUT_CHANNELS", "STEM_OUT_CHANNELS"),
    "RPN": ("IN_FEATURES",),
    "DENSE_HEAD": ("NUM_CONV",),
    "ROI_BOX_HEAD": ("FC_DIM", "NUM_FC", "NUM_CONV", "CONV_DIM", "POOLER_RESOLUTION"),
}
_OF_THE_DATA = (
    *("DATASETS", "NUISANCES", "MODEL.CLASS_NAMES", "MODEL.CATEGORY_IDS", "TEST.PROTOCOL", "TEST.SCALE"),
    *(f"INPUT.RANGING.{key}" for key in ("ALTITUDE_M", "PITCH_DEG", "FOCAL_PX")),
)
_BOX_ROWS = 4


def config_for(project: Models, job: Job) -> CfgNode:
    """The job's config, as it must be for the run that its MODEL.WEIGHTS names, if it names one."""
    cfg, stated = project.load_config(job), set(job.opts[::2])
    run = _run(cfg.MODEL.WEIGHTS)
    if not (run and run.config) or run.config.get("PROJECT") != project.name:
        if not job.config_file:
            raise InputError(
                NEEDS_CONFIG + " Only our own runs and checkpoints need none." * bool("MODEL.WEIGHTS" in stated)
            )
        return cfg
    theirs = project.load_config(Job(opts=("MODEL.DEVICE", "cpu")), run)
    is_its_own = "MODEL.WEIGHTS" in stated and bool(
        cfg.INPUT.FRAME_SIZE
    )  # a run's config.yaml, with all that it fitted
    if not job.config_file or _kind(cfg) != _kind(theirs):
        logger.info("The recipe is that of %s.", run.source)
        output, cfg = cfg.OUTPUT_DIR or project.output.format(f"{Path(run.source).resolve().parent.name}-tuned"), theirs
        cfg.OUTPUT_DIR, cfg.MODEL.DEVICE, is_its_own = output, "auto", True
    if is_its_own:
        _forget_the_data(cfg, project.default_config())
    for section, keys in _NETWORK.items():
        cfg.MODEL[section].update({key: theirs.MODEL[section][key] for key in keys})
    return project.completed(cfg, job)


def _run(weights: str) -> Checkpoint | None:
    is_local = weights not in ("", imagenet.KEYWORD) and Path(weights).expanduser().exists()
    return (
        read_checkpoint(weights) if is_local and Path(weights).suffix not in (".pkl", ".safetensors", ".onnx") else None
    )


def _kind(cfg: CfgNode) -> tuple[str, ...]:
    model = cfg.MODEL
    return model.META_ARCHITECTURE, model.BACKBONE.NAME, model.PROPOSAL_GENERATOR.NAME, model.ROI_HEADS.NAME


def _forget_the_data(cfg: CfgNode, defaults: CfgNode) -> None:
    keys = [*_OF_THE_DATA, *["INPUT.SCALE", "INPUT.OBJECT_CROP.SIZE"] * cfg.INPUT.FIT_TO_BOXES]
    for *sections, name in (key.split(".") for key in keys):
        ours, usual = cfg, defaults
        for section in sections:
            ours, usual = ours[section], usual[section]
        ours[name] = usual[name]
    if list(cfg.INPUT.RANGING.SPAN) != [1, 1]:  # fitting never gives that
        cfg.INPUT.RANGING.SPAN = []
    if cfg.INPUT.FIT_TO_BOXES:
        cfg.MODEL.ANCHOR_GENERATOR.SIZES = []
    cfg.NDFT.REQUIRE_LABELS = False  # the new site may lack a nuisance


def with_known_classes(cfg: CfgNode, fresh: Mapping[str, Tensor], start: Checkpoint) -> Checkpoint:
    """A one-stage detector keeps what it knows of boxes, and of each class that has the same name as before."""
    if not start.config:
        return start
    old, new = ([name.casefold() for name in one["MODEL"]["CLASS_NAMES"]] for one in (start.config, cfg))
    kept = {row: row for row in range(_BOX_ROWS)} | {
        _BOX_ROWS + row: _BOX_ROWS + old.index(name) for row, name in enumerate(new) if name in old
    }
    weights = dict(start.weights)
    for name in (name for name in fresh if name.startswith("head.outputs.") and name in weights):
        if weights[name].shape[1:] == fresh[name].shape[1:]:
            mixed = fresh[name].detach().cpu().clone()
            mixed[list(kept)] = weights[name][list(kept.values())]
            weights[name] = mixed
    return replace(start, weights=weights)
