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
from ndft.examples import ObjectCrops, Pixels, WholeFrames
from ndft.modeling import NDFTRCNN
from ndft.predictor import Predictor, TorchPredictor
from ndft.scoring import protocols
from ndft.scoring.evaluator import ConditionEvaluator
from ndft.scoring.summary import print_scores
from ndft.trainer import NDFTTrainer
from vantage.data.catalog import dataset_nuisances
from vantage.data.checks import annotation_warnings
from vantage.data.dataset import Record, labelled_size
from vantage.data.nuisances import Nuisance
from vantage.engine.arguments import Job
from vantage.engine.batches import prefetch
from vantage.engine.checkpoint import Checkpoint, read_checkpoint
from vantage.engine.config import choose
from vantage.engine.hardware import pick_workers
from vantage.engine.run import Project, Results
from vantage.engine.weights import load_weights
from vantage.errors import InputError
from vantage.media.images import read_image
from vantage.terminal import track


class NDFT(Project):
    name = "NDFT"
    presets = config.PRESETS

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
        kind = ObjectCrops if cfg.INPUT.OBJECT_CROP.ENABLED else WholeFrames
        return NDFTTrainer(cfg, model, kind(cfg, records, _hidden_nuisances(cfg)))

    def check_scorable(self, cfg: CfgNode, dataset: str) -> None:
        _protocol(cfg, dataset)
        classes = MetadataCatalog.get(dataset).thing_classes
        if not cfg.MODEL.CLASS_NAMES:  # a stock checkpoint names none
            cfg.MODEL.CLASS_NAMES, cfg.MODEL.ROI_HEADS.NUM_CLASSES = list(classes), len(classes)
        _dataset_labels(cfg.MODEL.CLASS_NAMES, dataset)

    def evaluate(self, cfg: CfgNode, model: nn.Module, dataset: str, folder: Path | None) -> Results:
        evaluator = ConditionEvaluator(dataset, dataset_nuisances(cfg, dataset), _protocol(cfg, dataset), folder)
        workers = pick_workers(cfg.DATALOADER.NUM_WORKERS, torch.device(cfg.MODEL.DEVICE))
        return evaluate_predictor(TorchPredictor(cfg, model), dataset, evaluator, workers)

    def print_results(self, title: str, results: Results) -> None:
        print_scores(title, results)


def load_predictor(model: str | Path, device: str = "auto") -> Predictor:
    """Open a run folder or a checkpoint. It carries its own config and class names."""
    checkpoint = read_checkpoint(model)
    if not checkpoint.config:
        raise InputError(
            f"{checkpoint.source} was not written by Vantage, so it names neither its config nor its classes."
        )
    project = NDFT()
    cfg = project.load_config(Job(opts=("MODEL.DEVICE", device)), checkpoint)
    return TorchPredictor(cfg, project.load_model(cfg, checkpoint))


def evaluate_predictor(predictor: Predictor, dataset: str, evaluator: ConditionEvaluator, workers: int = 0) -> Results:
    """Run any back end over a registered dataset, each rank taking its share of the frames."""
    labels = torch.tensor(_dataset_labels(predictor.classes, dataset))
    records = evaluator.records[comm.get_rank() :: comm.get_world_size()]
    images = prefetch(partial(_read_frame, records), range(len(records)), workers)
    for record, image in track(zip(records, images, strict=True), "scoring", len(records)):
        found = predictor(image)
        found.pred_classes = labels[found.pred_classes]
        evaluator.process([record], [{"instances": found[found.pred_classes >= 0]}])
    return evaluator.evaluate()


def _hidden_nuisances(cfg: CfgNode) -> list[Nuisance]:
    """Those that have a head, in the heads' order."""
    nuisances = {nuisance.name: nuisance for nuisance in dataset_nuisances(cfg, cfg.DATASETS.TRAIN[0])}
    return [nuisances[name] for name in cfg.NDFT.GAMMA]


def _read_frame(records: Sequence[Record], index: int) -> Pixels:
    return read_image(records[index]["file_name"], labelled_size(records[index]))


def _dataset_labels(model_classes: Sequence[str], dataset: str) -> list[int]:
    """The dataset's index for each of the model's classes, by name; -1 for one that it does not label."""
    classes = MetadataCatalog.get(dataset).thing_classes
    labels = {name.casefold(): index for index, name in enumerate(classes)}
    if not labels.keys() & {name.casefold() for name in model_classes}:
        raise InputError(
            f"The model finds {', '.join(model_classes)}, but {dataset} labels {', '.join(classes)}. "
            "Rename the dataset's classes with DATASETS.CLASSES."
        )
    return [labels.get(name.casefold(), -1) for name in model_classes]


def _protocol(cfg: CfgNode, dataset: str) -> protocols.Protocol:
    name = cfg.TEST.PROTOCOL or MetadataCatalog.get(dataset).get("protocol", "coco")
    roomy = protocols.coco(max(cfg.TEST.DETECTIONS_PER_IMAGE, protocols.MAX_DETECTIONS))
    return choose("TEST.PROTOCOL", name, protocols.PROTOCOLS | {"coco": roomy})
