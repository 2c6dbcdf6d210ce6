"""NDFT as the engine runs it."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import torch
from detectron2.config import CfgNode
from detectron2.data import MetadataCatalog
from detectron2.modeling import build_model
from detectron2.utils import comm
from torch import Tensor, nn

from ndft import config, fitting
from ndft.evaluator import ConditionEvaluator, pick_protocol
from ndft.examples import ObjectCrops, WholeFrames
from ndft.modeling import NDFTRCNN
from ndft.predictor import Predictor, predictor_for
from ndft.reports.detections import run_sections
from ndft.trainer import NDFTTrainer
from vantage.curation.checks import annotation_warnings
from vantage.data.catalog import class_names, dataset_nuisances
from vantage.data.classes import match_classes, require_known
from vantage.data.dataset import Record, labelled_size
from vantage.data.nuisances import Nuisance
from vantage.engine.batches import prefetch
from vantage.engine.run import Project
from vantage.engine.scorer import Evaluation, Results
from vantage.errors import InputError
from vantage.media.images import Pixels, read_image
from vantage.models.checkpoint import Checkpoint, read_checkpoint
from vantage.models.hardware import pick_device, pick_layout, pick_workers
from vantage.models.loading import Model
from vantage.models.weights import load_weights
from vantage.scoring.summary import print_scores
from vantage.terminal import name_fault, track


class NDFT(Project):
    name = "NDFT"
    presets = config.PRESETS
    metric = "AP"
    unscored = "their objects count as missed"

    def default_config(self) -> CfgNode:
        return config.default_config()

    def fit_config(self, cfg: CfgNode, records: Sequence[Record]) -> None:
        fitting.fit_config(cfg, records)

    def data_warnings(self, cfg: CfgNode, splits: Mapping[str, Sequence[Record]]) -> list[str]:
        return annotation_warnings(splits, cfg.MODEL.CLASS_NAMES, _hidden_nuisances(cfg))

    def build_model(self, cfg: CfgNode, training: bool) -> nn.Module:
        if not training:
            cfg = cfg.clone()
            cfg.NDFT.GAMMA.clear()
        model: nn.Module = build_model(cfg).to(memory_format=torch.channels_last)
        return model

    def weights(self, model: nn.Module) -> dict[str, Tensor]:
        return {name: tensor for name, tensor in model.state_dict().items() if not name.startswith("adversary.")}

    def start_from(self, cfg: CfgNode, model: nn.Module, start: Checkpoint) -> None:
        load_weights(model, self.weights(model), start, lambda name: name.startswith("roi_heads.box_predictor."))

    def build_trainer(self, cfg: CfgNode, model: nn.Module, records: Sequence[Record]) -> NDFTTrainer:
        if not isinstance(model, NDFTRCNN):
            raise InputError("To train, MODEL.META_ARCHITECTURE must be NDFTRCNN.")
        if cfg.DATALOADER.FILTER_EMPTY_ANNOTATIONS:
            records = [record for record in records if record["annotations"]]
        model.use_layout(pick_layout(cfg, model))
        kind = ObjectCrops if cfg.INPUT.OBJECT_CROP.ENABLED else WholeFrames
        return NDFTTrainer(cfg, model, kind(cfg, records, _hidden_nuisances(cfg)))

    def check_scorable(self, cfg: CfgNode, dataset: str) -> None:
        pick_protocol(cfg, dataset)
        if not (classes := MetadataCatalog.get(dataset).get("thing_classes")):
            raise InputError(f"{dataset} has masks, not boxes. It is for `viewseg`.")
        if not cfg.MODEL.CLASS_NAMES:  # a stock checkpoint names none
            cfg.MODEL.CLASS_NAMES, cfg.MODEL.ROI_HEADS.NUM_CLASSES = list(classes), len(classes)
        require_known(cfg.MODEL.CLASS_NAMES, classes, dataset)

    def evaluate(self, cfg: CfgNode, model: Model, dataset: str, folder: Path | None) -> Evaluation:
        evaluator = ConditionEvaluator.configured(cfg, dataset, folder)
        workers = pick_workers(cfg.DATALOADER.NUM_WORKERS, pick_device(cfg.MODEL.DEVICE))
        results = evaluate_predictor(predictor_for(cfg, model), dataset, evaluator, workers)
        return Evaluation(results, lambda: run_sections(evaluator.scored), evaluator.faults)

    def print_results(self, title: str, results: Results) -> None:
        print_scores(title, results)


def load_predictor(model: str | Path, device: str = "auto", tiling: bool = True, ranging: bool = True) -> Predictor:
    """Open a run folder, a checkpoint or an export. It carries its own config and class names."""
    checkpoint = read_checkpoint(model)
    if not checkpoint.config:
        raise InputError(
            f"{checkpoint.source} was not written by Vantage, so it names neither its config nor its classes."
        )
    cfg, network = NDFT().open_model(checkpoint, device, tiling)
    cfg.INPUT.RANGING.ENABLED &= ranging
    predictor = predictor_for(cfg, network)
    predictor.trained_on = checkpoint.trained_on
    return predictor


def evaluate_predictor(predictor: Predictor, dataset: str, evaluator: ConditionEvaluator, workers: int = 0) -> Results:
    """Run any back end over a registered dataset, each rank taking its share of the frames."""
    labels = torch.tensor(match_classes(predictor.classes, class_names(dataset)))
    records = evaluator.records[comm.get_rank() :: comm.get_world_size()]
    images = prefetch(partial(_read_frame, records), range(len(records)), workers)
    for record, image in track(zip(records, images, strict=True), "scoring", len(records)):
        try:
            if isinstance(image, str):
                raise InputError(image)
            found = predictor(image, record["conditions"])
        except InputError as error:
            evaluator.faults.append(name_fault(record["file_name"], error))
            continue
        found.pred_classes = labels[found.pred_classes]
        evaluator.process([record], [{"instances": found[found.pred_classes >= 0]}])
    return evaluator.evaluate()


def _hidden_nuisances(cfg: CfgNode) -> list[Nuisance]:
    """Those that have a head, in the heads' order."""
    nuisances = {nuisance.name: nuisance for nuisance in dataset_nuisances(cfg, cfg.DATASETS.TRAIN[0])}
    return [nuisances[name] for name in cfg.NDFT.GAMMA]


def _read_frame(records: Sequence[Record], index: int) -> Pixels | str:
    """Or why it cannot be read."""
    try:
        return read_image(records[index]["file_name"], labelled_size(records[index]))
    except InputError as error:
        return str(error)
