"""A job from start to finish: config, data, training, checkpoints and scores in a run folder."""

import itertools
import json
import logging
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.data import MetadataCatalog
from detectron2.utils import comm
from torch import nn

from vantage.data.catalog import register_datasets, usable_records
from vantage.data.dataset import Record, usual_size
from vantage.data.names import short_dataset_name
from vantage.engine import config, imagenet
from vantage.engine.arguments import Job
from vantage.engine.checkpoint import FINAL, LAST, Checkpoint, read_checkpoint, save_checkpoint
from vantage.engine.distributed import launch
from vantage.engine.hooks import Every, ShowProgress, write_metrics
from vantage.engine.models import Model, Models
from vantage.engine.run_folder import SCORES, BestModel, checkpoint_to_resume, holds_run, occupying, require_same_config
from vantage.engine.trainer import PhasedTrainer
from vantage.engine.weights import load_weights, read_start
from vantage.errors import InputError
from vantage.files import refuse_links, write_text
from vantage.reports.page import Section
from vantage.reports.run import UNSCORED, write_report

logger = logging.getLogger(__name__)

type Results = dict[str, Any]


@dataclass(frozen=True)
class Evaluation:
    """`report` gives the sections of report.html. Only the main rank gets results, and may call it."""

    results: Results
    report: Callable[[], list[Section]]


class Project(Models):
    """What a project supplies, and how the engine runs it."""

    metric: str  # the overall score that the best checkpoint is chosen by

    @abstractmethod
    def fit_config(self, cfg: CfgNode, records: Sequence[Record]) -> None:
        """Write into `cfg` all that follows from the training data, so that it is saved with the model."""

    @abstractmethod
    def data_warnings(self, cfg: CfgNode, splits: Mapping[str, Sequence[Record]]) -> list[str]:
        """The cheap checks of the data, before training."""

    @abstractmethod
    def build_trainer(self, cfg: CfgNode, model: nn.Module, records: Sequence[Record]) -> PhasedTrainer: ...

    @abstractmethod
    def evaluate(self, cfg: CfgNode, model: Model, dataset: str, folder: Path | None) -> Evaluation:
        """Score a registered dataset; write the predictions to `folder`."""

    @abstractmethod
    def check_scorable(self, cfg: CfgNode, dataset: str) -> None:
        """Raise what `evaluate` would, before the time is spent."""

    @abstractmethod
    def print_results(self, title: str, results: Results) -> None: ...

    def start_from(self, cfg: CfgNode, model: nn.Module, start: Checkpoint) -> None:
        load_weights(model, self.weights(model), start)

    def run(self, job: Job) -> None:
        """Do what `train_net.py` does."""
        launch(partial(self._evaluate_job if job.eval_only else self._train_job, job), job.num_gpus)

    def prepare_training(self, job: Job) -> PhasedTrainer:
        """Check everything that can be checked, and return a trainer at its first step. Writes nothing."""
        if not job.config_file:
            raise InputError("Training needs --config-file: a YAML file, or a preset's name such as fast.")
        cfg = self.load_config(job)
        last = checkpoint_to_resume(Path(cfg.OUTPUT_DIR), job.resume)
        if not cfg.DATASETS.TRAIN:
            raise InputError("There is nothing to train on. Pass --dataset DIR, or set DATASETS.TRAIN.")
        for key, least in (("SOLVER.MAX_ITER", 1), ("SOLVER.IMS_PER_PASS", 0), ("SOLVER.BASE_LR", 0)):
            config.require_at_least(cfg, key, least)
        config.require_at_least(cfg, "SEED", 0, below=2**63)
        config.require_at_least(cfg, "SOLVER.CLIP_GRADIENTS.CLIP_VALUE", 1e-9)
        register_datasets(cfg, (*cfg.DATASETS.TRAIN, *cfg.DATASETS.TEST))
        records = [record for name in cfg.DATASETS.TRAIN for record in usable_records(name)]
        cfg.INPUT.FRAME_SIZE = usual_size(records)
        with config.building(job.config_file):
            self.fit_config(cfg, records)
        splits = {"train": records}
        for name in cfg.DATASETS.TEST:
            splits[short_dataset_name(name)] = usable_records(name)
            self.check_scorable(cfg, name)
        for warning in self.data_warnings(cfg, splits):
            logger.warning(warning)
        with config.building(job.config_file):
            start = read_start(cfg, last)
            torch.manual_seed(cfg.SEED)
            model = self.build_model(cfg, training=True)
        if last:
            require_same_config(last.source, self._config_of(last), cfg)
            load_weights(model, self.weights(model), last)
        elif start:
            self.start_from(cfg, model, start)
        else:
            imagenet.start_without(model)
        trainer = self.build_trainer(cfg, model, records)
        if last and last.trainer:
            with config.building(last.source):
                trainer.load_state_dict(last.trainer)
        return trainer

    def _train_job(self, job: Job) -> None:
        trainer = self.prepare_training(job)
        if len(set(comm.all_gather(trainer.steps_done))) > 1:
            raise InputError(
                f"The processes find different runs in {trainer.cfg.OUTPUT_DIR}. All must share one folder."
            )
        is_new = not trainer.steps_done
        with occupying(Path(trainer.cfg.OUTPUT_DIR), is_new) if comm.is_main_process() else nullcontext():
            comm.synchronize()  # the others write labels there
            self._train(trainer)

    def _train(self, trainer: PhasedTrainer) -> None:
        cfg, model, folder = trainer.cfg, trainer.model, Path(trainer.cfg.OUTPUT_DIR)
        precision = str(trainer.precision).removeprefix("torch.")
        logger.info(
            "Training on %s in %s from step %d, into %s", cfg.MODEL.DEVICE, precision, trainer.steps_done, folder
        )
        if not cfg.DATASETS.TEST:
            logger.warning("There is no val or test split, so the model will not be scored.")

        keeps_best = comm.is_main_process() and cfg.DATASETS.TEST and cfg.TEST.EVAL_PERIOD > 0
        best = BestModel(cfg, self.metric) if keeps_best else None

        def save(name: str, state: dict[str, Any] | None) -> None:
            if comm.is_main_process():
                save_checkpoint(folder / name, cfg, self.weights(model), state)

        def score_midway() -> None:
            if trainer.steps_done == cfg.TEST.EVAL_PERIOD:  # a best model never stands without one to resume from
                save(LAST, trainer.state_dict())
            for index, name in enumerate(cfg.DATASETS.TEST):
                overall = self.evaluate(cfg, model.eval(), name, None).results.get("overall", {})
                scores = {
                    f"{short_dataset_name(name)}/{key}": value
                    for key, value in overall.items()
                    if isinstance(value, float)
                }
                trainer.storage.put_scalars(**scores, smoothing_hint=False)
                logger.info("Step %d: %s", trainer.steps_done, ", ".join(f"{k} {v:.1f}" for k, v in scores.items()))
                if best and not index:
                    best.offer(self.weights(model), trainer.steps_done, overall)

        phase_ends = itertools.accumulate(phase.steps for phase in trainer.phases)
        trainer.register_hooks(
            [
                Every(cfg.TEST.EVAL_PERIOD, score_midway),
                Every(cfg.SOLVER.CHECKPOINT_PERIOD, lambda: save(LAST, trainer.state_dict()), phase_ends),
            ]
        )
        if comm.is_main_process():
            write_text(folder / "config.yaml", config.dump(cfg))
            trainer.register_hooks([ShowProgress(), write_metrics(folder, trainer.steps_done)])
        trainer.train()
        save(LAST, trainer.state_dict())
        save(FINAL, None)
        results = self._score(cfg, model.eval(), folder, folder / FINAL, cfg)
        if best:
            best.offer(self.weights(model), trainer.steps_done, results[0]["overall"])

    def _evaluate_job(self, job: Job) -> None:
        cfg = self.load_config(job)
        # A preset's own MODEL.WEIGHTS is where training starts, so without a named model it is the run's.
        named = "MODEL.WEIGHTS" in job.opts or not holds_run(Path(cfg.OUTPUT_DIR))
        source = cfg.MODEL.WEIGHTS if named and cfg.MODEL.WEIGHTS not in ("", imagenet.KEYWORD) else cfg.OUTPUT_DIR
        if not source:
            raise InputError("Name the model to score: MODEL.WEIGHTS PATH, a run folder or a checkpoint.")
        checkpoint = read_checkpoint(source)
        cfg = self.load_config(job, checkpoint)
        if not cfg.DATASETS.TEST:
            raise InputError("There is no val or test split to score. Pass --dataset DIR and --split NAME.")
        register_datasets(cfg, cfg.DATASETS.TEST)
        for name in cfg.DATASETS.TEST:
            usable_records(name)
            self.check_scorable(cfg, name)
        home = Path(checkpoint.source).parent
        folder = Path(cfg.OUTPUT_DIR) if "OUTPUT_DIR" in job.opts or not holds_run(home) else home
        if holds_run(folder) or folder == Path():
            folder /= f"eval-{short_dataset_name(cfg.DATASETS.TEST[0])}"  # a run's own results stay as they are
        if folder.is_relative_to(home):  # it came with the model
            refuse_links(home, SCORES)
        self._score(cfg, self.load_model(cfg, checkpoint), folder, Path(checkpoint.source), checkpoint.config)

    def _score(
        self, cfg: CfgNode, model: Model, folder: Path, source: Path, trained_by: Mapping[str, Any] | None
    ) -> list[Results]:
        results = []
        if not cfg.DATASETS.TEST and comm.is_main_process():
            write_report(folder, source, trained_by, "", UNSCORED)
        for index, name in enumerate(cfg.DATASETS.TEST):
            target = folder / f"eval-{short_dataset_name(name)}" if index else folder
            evaluation = self.evaluate(cfg, model, name, target / "inference")
            results.append(evaluation.results)
            if comm.is_main_process():
                scored = cfg.clone()
                scored.DATASETS.TEST = (name,)
                write_text(target / "inference" / "config.yaml", config.dump(scored))
                write_text(target / "results.json", json.dumps(evaluation.results, indent=2))
                first, *others = evaluation.report()
                if warning := MetadataCatalog.get(name).get("incomplete", lambda: None)():
                    logger.warning(warning)
                    first = replace(first, notes=[warning, *first.notes])
                self.print_results(short_dataset_name(name), evaluation.results)
                write_report(target, source, trained_by, short_dataset_name(name), [first, *others])
        return results
