"""NDFT as the engine runs it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from detectron2.config import CfgNode
from detectron2.data import MetadataCatalog
from detectron2.modeling import build_model
from torch import Tensor, nn

from ndft import config, fine_tuning, fitting
from ndft.crops.feed import CropFeed
from ndft.evaluation import run_dataset
from ndft.evaluator import ConditionEvaluator, pick_protocol
from ndft.examples import ObjectCrops, WholeFrames
from ndft.modeling import NDFTRCNN, OneStageDetector
from ndft.predictor import Predictor, TorchDetector
from ndft.reports.detections import run_sections
from ndft.stock import config_beside, read_any_checkpoint, stock_detector
from ndft.trainer import NDFTTrainer
from vantage.curation.checks import annotation_warnings
from vantage.data.catalog import class_names, dataset_nuisances, register_datasets
from vantage.data.classes import require_known
from vantage.data.dataset import Record
from vantage.data.nuisances import Nuisance
from vantage.data.provenance import TrainedOn
from vantage.data.unlabelled import unlabelled_records
from vantage.detect import Detector, ModelSpec, Pipeline, load_detector
from vantage.detect.backends.exported import ExportedDetector
from vantage.detect.candidates import Selection
from vantage.detect.loading import is_hub_model, open_detector
from vantage.detect.renaming import Renamed, dataset_merges
from vantage.detect.thresholds import Thresholds
from vantage.detect.tuned import Tuned
from vantage.engine.run import Project
from vantage.engine.scorer import Evaluation, Results
from vantage.errors import InputError
from vantage.models.checkpoint import Checkpoint
from vantage.models.config import merge
from vantage.models.folding import fold_frozen
from vantage.models.hardware import pick_device, pick_layout, pick_workers
from vantage.models.jobs import Job
from vantage.models.weights import load_weights
from vantage.scoring.analysis import Analysis
from vantage.scoring.summary import print_scores

_CLASS_LAYERS = ("roi_heads.box_predictor.", "head.outputs.")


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
        start = fine_tuning.with_known_classes(cfg, self.weights(model), start)
        load_weights(model, self.weights(model), start, lambda name: name.startswith(_CLASS_LAYERS))

    def build_trainer(self, cfg: CfgNode, model: nn.Module, records: Sequence[Record]) -> NDFTTrainer:
        if not isinstance(model, NDFTRCNN | OneStageDetector):
            raise InputError("To train, MODEL.META_ARCHITECTURE must be OneStageDetector or NDFTRCNN.")
        if cfg.DATALOADER.FILTER_EMPTY_ANNOTATIONS:
            records = [record for record in records if record["annotations"]]
        records = [*records, *unlabelled_records(cfg.DATASETS.UNLABELLED)]
        if isinstance(model, OneStageDetector):
            return NDFTTrainer(cfg, model, CropFeed(cfg, records, _hidden_nuisances(cfg)))
        fold_frozen(model)
        model.use_layout(pick_layout(cfg, model))
        kind = ObjectCrops if cfg.INPUT.OBJECT_CROP.ENABLED else WholeFrames
        return NDFTTrainer(cfg, model, kind(cfg, records, _hidden_nuisances(cfg)))

    def check_scorable(self, cfg: CfgNode, dataset: str) -> None:
        pick_protocol(cfg, dataset)
        if not (classes := MetadataCatalog.get(dataset).get("thing_classes")):
            raise InputError(f"{dataset} has masks, not boxes. It is for `viewseg`.")
        require_known(cfg.MODEL.CLASS_NAMES, classes, dataset, advice="Map them with --class NEW=OLD,OLD.")

    def read_model(self, job: Job, source: str) -> tuple[Job, Checkpoint]:
        if is_hub_model(source):
            return job, Checkpoint(source, {})
        checkpoint = read_any_checkpoint(source)
        if checkpoint.config or checkpoint.exported or job.config_file:
            return job, checkpoint
        return replace(job, config_file=config_beside(checkpoint)), checkpoint

    def open_for_scoring(self, job: Job, cfg: CfgNode, checkpoint: Checkpoint) -> Detector:
        if job.class_map:
            cfg.DATASETS.CLASSES.clear()
        register_datasets(cfg, cfg.DATASETS.TEST)
        labelled = class_names(cfg.DATASETS.TEST[0])
        detector = self.detector(cfg, checkpoint, job.model_classes, labelled)
        if job.class_map:
            detector = Renamed(detector, job.class_map, labelled)
            merge(cfg.DATASETS.CLASSES, dataset_merges(job.class_map, labelled), "--class")
            register_datasets(cfg, cfg.DATASETS.TEST)
        if job.tuned:
            detector.spec = Tuned.read(Path(job.tuned)).applied(detector.spec)
        cfg.MODEL.CLASS_NAMES = list(detector.spec.classes)
        return detector

    def seen_by(self, model: Detector) -> TrainedOn:
        return model.spec.trained_on

    def detector(
        self, cfg: CfgNode, checkpoint: Checkpoint, classes: Sequence[str] = (), scored: Sequence[str] = ()
    ) -> Detector:
        """For one of our own models, `cfg` has the last word. `classes` and `scored` are as for `stock_detector`."""
        if checkpoint.config and classes:
            raise InputError(f"{checkpoint.source} names its own classes. --class renames them.")
        if checkpoint.config and checkpoint.exported:
            spec = ModelSpec.from_config(cfg, trained_on=checkpoint.trained_on)
            return ExportedDetector(checkpoint.exported.on(cfg.MODEL.DEVICE), spec, Selection.from_config(cfg))
        if checkpoint.config:
            return TorchDetector(cfg, self.load_module(cfg, checkpoint), trained_on=checkpoint.trained_on)
        if checkpoint.exported or is_hub_model(checkpoint.source):
            return open_detector(checkpoint.source, cfg.MODEL.DEVICE, classes)
        return stock_detector(cfg, checkpoint, self.load_module, classes, scored)

    def evaluate(self, cfg: CfgNode, model: nn.Module | Detector, dataset: str, folder: Path | None) -> Evaluation:
        evaluator = ConditionEvaluator.configured(cfg, dataset, folder)
        workers = pick_workers(cfg.DATALOADER.NUM_WORKERS, pick_device(cfg.MODEL.DEVICE))
        detector = TorchDetector(cfg, model) if isinstance(model, nn.Module) else model
        pipeline = Pipeline(detector, cfg.TEST.SCALE or None, cfg.TEST.TILING)
        notes = run_dataset(pipeline, dataset, evaluator, workers)
        if not (results := evaluator.evaluate()):
            return Evaluation(results, list, evaluator.faults, notes)
        analysis = Analysis.of(evaluator.scored, pipeline.spec.thresholds)
        return Evaluation(results | analysis.results(), partial(run_sections, analysis), evaluator.faults, notes)

    def with_choices(self, cfg: CfgNode, results: Results) -> CfgNode:
        chosen, cfg = {name.casefold(): value for name, value in results["thresholds"].items()}, cfg.clone()
        cfg.MODEL.THRESHOLDS = [chosen.get(name.casefold(), Thresholds.usual) for name in cfg.MODEL.CLASS_NAMES]
        return cfg

    def training_config(self, job: Job) -> CfgNode:
        return fine_tuning.config_for(self, job)

    def print_results(self, title: str, results: Results) -> None:
        print_scores(title, results)


def load_predictor(model: str | Path, device: str = "auto", tiling: bool = True, ranging: bool = True) -> Predictor:
    """As `vantage.detect.load_detector`, but the result gives Detectron2's `Instances`."""
    return Predictor(load_detector(model, device=device, tiling=tiling, ranging=ranging))


def _hidden_nuisances(cfg: CfgNode) -> list[Nuisance]:
    """Those that have a head, in the heads' order."""
    nuisances = {nuisance.name: nuisance for nuisance in dataset_nuisances(cfg, cfg.DATASETS.TRAIN[0])}
    return [nuisances[name] for name in cfg.NDFT.GAMMA]
