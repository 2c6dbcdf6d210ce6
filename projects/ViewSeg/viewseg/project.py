"""ViewSeg as the engine runs it."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.modeling import build_model
from detectron2.utils import comm
from torch import nn

from vantage.curation.checks import annotation_warnings
from vantage.data.catalog import class_names, dataset_nuisances, load_records, training_classes
from vantage.data.classes import require_known
from vantage.data.dataset import MASK, Record
from vantage.data.names import distinct_stems, short_names
from vantage.engine.run import Project
from vantage.engine.scorer import Evaluation, Results
from vantage.errors import InputError
from vantage.masks.pictures import Mask, write_mask
from vantage.models.checkpoint import Checkpoint, read_checkpoint
from vantage.models.config import require_at_least
from vantage.models.loading import Model
from vantage.models.weights import load_weights
from vantage.scoring.subsets import nest
from vantage.terminal import name_fault, track
from viewseg import config, scoring
from viewseg.foreign import load_foreign
from viewseg.labels.stages import TrainingLabels
from viewseg.modeling import PoseSegmentor
from viewseg.records import read_frame, read_labelled
from viewseg.report import run_sections
from viewseg.segmenter import Segmenter, segmenter_for
from viewseg.theta import fit_theta
from viewseg.trainer import ViewSegTrainer

_LONGEST_SIDE_PX = 640
_SHARES = ("STREET_FRACTION", "STREET_SHARE", "SELF_TRAINING.FRACTION", "SELF_TRAINING.TRUST")


class ViewSeg(Project):
    name = "ViewSeg"
    presets = config.PRESETS
    output = "output/viewseg-{}"
    metric = "mIoU"
    unscored = "are left out"

    def default_config(self) -> CfgNode:
        return config.default_config()

    def fit_config(self, cfg: CfgNode, records: Sequence[Record]) -> None:
        for key in _SHARES:
            require_at_least(cfg, f"VIEWSEG.{key}", 0, below=1)
        for key in ("VIEWSEG.SELF_TRAINING.ROUNDS", "VIEWSEG.AERIAL_FRAMES", "INPUT.SCALE", "INPUT.PATCH.SIZE"):
            require_at_least(cfg, key, 0)
        if not cfg.VIEWSEG.TEACHER.MODEL and not any(MASK in record for record in records):
            raise InputError(
                "The training split has no masks. Label a street frame of each climb, or set VIEWSEG.TEACHER."
            )
        cfg.MODEL.CLASS_NAMES = training_classes(cfg)
        cfg.MODEL.SEM_SEG_HEAD.NUM_CLASSES = len(cfg.MODEL.CLASS_NAMES)
        cfg.INPUT.SCALE = cfg.INPUT.SCALE or round(min(1.0, _LONGEST_SIDE_PX / max(cfg.INPUT.FRAME_SIZE)), 4)
        fit_theta(cfg, records)

    def data_warnings(self, cfg: CfgNode, splits: Mapping[str, Sequence[Record]]) -> list[str]:
        return annotation_warnings(splits, [], [])

    def build_model(self, cfg: CfgNode, training: bool) -> nn.Module:
        if (cfg.MODEL.SEM_SEG_HEAD.NAME == "SegNetHead") != (cfg.MODEL.BACKBONE.NAME == "build_segnet_backbone"):
            raise InputError("SegNetHead and build_segnet_backbone need each other. Other encoders take SkipHead.")
        return build_model(cfg).to(memory_format=torch.channels_last)

    def start_from(self, cfg: CfgNode, model: nn.Module, start: Checkpoint) -> None:
        load_weights(model, self.weights(model), start, lambda name: name.startswith("sem_seg_head.predictor."))

    def build_trainer(self, cfg: CfgNode, model: nn.Module, records: Sequence[Record]) -> ViewSegTrainer:
        if not isinstance(model, PoseSegmentor):
            raise InputError("To train, MODEL.META_ARCHITECTURE must be PoseSegmentor.")
        options = cfg.VIEWSEG.TEACHER
        teacher = (
            load_segmenter(options.MODEL, cfg.MODEL.DEVICE, options.CLASSES, options.CONFIG) if options.MODEL else None
        )
        return ViewSegTrainer(cfg, model, TrainingLabels(cfg, records, teacher))

    def check_scorable(self, cfg: CfgNode, dataset: str) -> None:
        require_known(cfg.MODEL.CLASS_NAMES, class_names(dataset), dataset)
        if not (records := [record for record in load_records(dataset) if MASK in record]):
            raise InputError(f"{dataset} has no masks to score against. Add some, or set DATASETS.TEST '()'.")
        for record in records:
            record["mask_code"].read(record[MASK])

    def evaluate(self, cfg: CfgNode, model: Model, dataset: str, folder: Path | None) -> Evaluation:
        return evaluate_segmenter(cfg, segmenter_for(cfg, model), dataset, folder)

    def print_results(self, title: str, results: Results) -> None:
        scoring.print_scores(title, results)


def load_segmenter(
    model: str | Path, device: str = "auto", classes: str = "", config_file: str = "", tiling: bool = True
) -> Segmenter:
    """Open a run folder, a checkpoint or an export.

    Args:
        classes, config_file: for a model that Vantage did not write, what it gives and how it is run.
    """
    checkpoint = read_checkpoint(model)
    if not checkpoint.config:
        return load_foreign(checkpoint, classes, config_file, device)
    segmenter = segmenter_for(*ViewSeg().open_model(checkpoint, device, tiling))
    segmenter.trained_on = checkpoint.trained_on
    return segmenter


def evaluate_segmenter(cfg: CfgNode, segmenter: Segmenter, dataset: str, folder: Path | None = None) -> Evaluation:
    """Run any back end over a registered dataset's labelled frames, each rank taking its share."""
    records, classes = [record for record in load_records(dataset) if MASK in record], class_names(dataset)
    labels = segmenter.labels_among(classes)
    names = distinct_stems(short_names([record["file_name"] for record in records]))
    own, counts, faults = range(comm.get_rank(), len(records), comm.get_world_size()), {}, []
    for frame in track(own, "scoring", len(own)):
        try:
            image, truth = read_labelled(records[frame])
            mask = labels[segmenter(image, records[frame]["conditions"])]
        except InputError as error:
            faults.append(name_fault(records[frame]["file_name"], error))
            continue
        counts[frame] = scoring.count_pixels(mask, truth, len(classes))
        if folder:
            write_mask(folder / "masks" / f"{names[frame]}.png", mask, classes)
    counts = {frame: one for part in comm.all_gather(counts) for frame, one in part.items()}
    faults = [name for part in comm.all_gather(faults) for name in part]
    if not counts:
        raise InputError(f"No frame of {dataset} could be run.")
    ordered, records = np.array([counts[frame] for frame in sorted(counts)]), [records[i] for i in sorted(counts)]
    scored = scoring.score(records, ordered, classes, dataset_nuisances(cfg, dataset))

    def predicted(record: Record) -> Mask:
        return labels[segmenter(read_frame(record), record["conditions"])]

    return Evaluation(nest(scored.subsets), partial(run_sections, scored, predicted), faults)
