"""A job from start to finish: config, data, training, checkpoints and scores in a run folder."""

import itertools
import logging
import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.utils import comm
from torch import nn

from vantage.data.catalog import register_datasets, training_classes, usable_records
from vantage.data.dataset import Record, usual_size
from vantage.data.names import short_dataset_name
from vantage.data.provenance import TrainedOn
from vantage.engine.distributed import launch
from vantage.engine.hooks import Every, ShowProgress, write_metrics
from vantage.engine.resuming import History, restore
from vantage.engine.run_folder import CONFIG, IN_PLACE, BestModel, checkpoint_to_resume, run_outputs
from vantage.engine.scorer import Origin, Results, Scorer, on_main_rank
from vantage.engine.trainer import PhasedTrainer
from vantage.errors import InputError
from vantage.files import write_text
from vantage.models import config, imagenet
from vantage.models.checkpoint import BEST, FINAL, LAST, Checkpoint, save_checkpoint
from vantage.models.hardware import naming_memory
from vantage.models.jobs import NEEDS_CONFIG, Job
from vantage.models.weights import load_weights, read_start
from vantage.outputs import Outputs
from vantage.reports.run_page import UNSCORED, write_report

logger = logging.getLogger(__name__)


class Project(Scorer):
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

    def start_from(self, cfg: CfgNode, model: nn.Module, start: Checkpoint) -> None:
        load_weights(model, self.weights(model), start)

    def training_config(self, job: Job) -> CfgNode:
        if not job.config_file:
            raise InputError(NEEDS_CONFIG)
        return self.load_config(job)

    def with_choices(self, cfg: CfgNode, results: Results) -> CfgNode:
        """The config to store with a model, given its scores on validation frames."""
        return cfg

    def run(self, job: Job) -> None:
        """Do what `train_net.py` does."""
        device = self.load_config(replace(job, dataset=None, split=None)).MODEL.DEVICE
        with naming_memory("Stop what else uses it, or set MODEL.DEVICE cpu."):
            launch(
                partial(self._evaluate_job if job.eval_only else self._train_job, job),
                job.num_gpus,
                device,
                job.machines,
            )

    def prepare_training(self, job: Job) -> PhasedTrainer:
        """Check everything that can be checked, and return a trainer at its first step. Writes nothing."""
        cfg = self.training_config(job)
        last = checkpoint_to_resume(Path(cfg.OUTPUT_DIR), job.resume)
        if not cfg.DATASETS.TRAIN:
            raise InputError("There is nothing to train on. Pass --dataset DIR, or set DATASETS.TRAIN.")
        for key, least in (("SOLVER.MAX_ITER", 1), ("SOLVER.IMS_PER_PASS", -1), ("SOLVER.BASE_LR", 0)):
            config.require_at_least(cfg, key, least)
        config.require_at_least(cfg, "SEED", 0, below=2**63)
        config.require_at_least(cfg, "SOLVER.CLIP_GRADIENTS.CLIP_VALUE", 1e-9)
        register_datasets(cfg, (*cfg.DATASETS.TRAIN, *cfg.DATASETS.TEST))
        records = [record for name in cfg.DATASETS.TRAIN for record in usable_records(name, strictly=not last)]
        history = History.from_state(last.trainer if last else None)
        with config.building(job.config_file):
            if last:
                self._restore_config(cfg, records, last, history.asked)
            else:
                history.asked = config.plain(cfg)
                self._fit(cfg, records)
        splits = {"train": records}
        for name in cfg.DATASETS.TEST:
            splits[short_dataset_name(name)] = usable_records(name, strictly=not last)
            self.check_scorable(cfg, name)
        for warning in self.data_warnings(cfg, splits):
            logger.warning(warning)
        with config.building(job.config_file):
            start = last or read_start(cfg, records)
            torch.manual_seed(cfg.SEED)
            model = self.build_model(cfg, training=True)
        if last:
            load_weights(model, self.weights(model), last)
        elif start:
            self.start_from(cfg, model, start)
        else:
            imagenet.start_without(model)
        trainer = self.build_trainer(cfg, model, records)
        if last and last.trainer:
            with config.building(last.source):
                trainer.load_state_dict(last.trainer)
        trainer.history, trainer.trained_on = history, start.trained_on if start else TrainedOn()
        trainer.has_new_data = history.meet(
            records, trainer.steps_done, is_over := trainer.steps_done >= trainer.max_iter
        )
        if not (is_over and trainer.trained_on):
            trainer.trained_on |= TrainedOn.of(records)
        return trainer

    def _fit(self, cfg: CfgNode, records: Sequence[Record]) -> None:
        cfg.INPUT.FRAME_SIZE = usual_size(records)
        self.fit_config(cfg, records)

    def _restore_config(self, cfg: CfgNode, records: Sequence[Record], last: Checkpoint, asked: dict[str, Any]) -> None:
        def fitted_keys() -> set[str]:
            now = config.plain(cfg)
            if asked:  # what the user has left alone since the start
                return {key for key, *_ in config.differences(saved, now)} - {
                    k for k, *_ in config.differences(asked, now)
                }
            self._fit(trial := cfg.clone(), records)  # release 0.3.0 did not store what it was asked for
            read_start(trial, records, last)
            return {key for key, *_ in config.differences(now, config.plain(trial))}

        restore(cfg, saved := self._config_of(last), last.source, fitted_keys)
        if (classes := training_classes(cfg)) != list(cfg.MODEL.CLASS_NAMES):
            raise InputError(
                f"Cannot resume {last.source}: its classes are {', '.join(cfg.MODEL.CLASS_NAMES)}, "
                f"but the dataset's are now {', '.join(classes)}."
            )

    def _train_job(self, job: Job) -> None:
        trainer = self.prepare_training(job)
        if len(set(comm.all_gather(trainer.steps_done))) > 1:
            raise InputError(
                f"The processes find different runs in {trainer.cfg.OUTPUT_DIR}. All must share one folder."
            )
        with on_main_rank(run_outputs(Path(trainer.cfg.OUTPUT_DIR))) as outputs:
            if comm.is_main_process():
                if not trainer.steps_done:  # a run may have come and gone while this one read its data
                    checkpoint_to_resume(outputs.folder, resume=False)
                outputs.keep(IN_PLACE)
            comm.synchronize()  # the others write labels there
            self._train(trainer, outputs)

    def _train(self, trainer: PhasedTrainer, outputs: Outputs) -> None:
        cfg, model, folder = trainer.cfg, trainer.model, outputs.folder
        precision = str(trainer.precision).removeprefix("torch.")
        logger.info(
            "Training on %s in %s from step %d, into %s", cfg.MODEL.DEVICE, precision, trainer.steps_done, folder
        )
        if not cfg.DATASETS.TEST:
            logger.warning("There is no val or test split, so the model will not be scored.")

        latest: Results = {}  # on the first test set, unless that is `test`, on which nothing is chosen
        may_choose = (
            bool(cfg.DATASETS.TEST) and "test" not in re.split("[:_-]", short_dataset_name(cfg.DATASETS.TEST[0]))[1:]
        )

        def save(name: str, **extras: Any) -> None:
            if comm.is_main_process():
                stored = self.with_choices(cfg, latest) if latest and may_choose and name != LAST else cfg
                save_checkpoint(outputs.draft / name, stored, self.weights(model), trainer.trained_on, **extras)
                outputs.publish()

        keeps_best = comm.is_main_process() and cfg.DATASETS.TEST and cfg.TEST.EVAL_PERIOD > 0
        best = BestModel(cfg, self.metric, lambda basis: save(BEST, best=basis)) if keeps_best else None

        def score_midway() -> None:
            trainer.settle()
            if trainer.steps_done == cfg.TEST.EVAL_PERIOD:  # a best model never stands without one to resume from
                save(LAST, trainer=trainer.state_dict())
            for index, name in enumerate(cfg.DATASETS.TEST):
                results = self.evaluate(cfg, model.eval(), name, None).results
                latest.update({} if index else results)
                overall = results.get("overall", {})
                scores = {
                    f"{short_dataset_name(name)}/{key}": value
                    for key, value in overall.items()
                    if isinstance(value, float)
                }
                trainer.storage.put_scalars(**scores, smoothing_hint=False)
                logger.info("Step %d: %s", trainer.steps_done, ", ".join(f"{k} {v:.1f}" for k, v in scores.items()))
                if best and not index:
                    best.offer(trainer.steps_done, overall)

        phase_ends = itertools.accumulate(phase.steps for phase in trainer.phases)
        trainer.register_hooks(
            [
                Every(cfg.TEST.EVAL_PERIOD, score_midway),
                Every(cfg.SOLVER.CHECKPOINT_PERIOD, lambda: save(LAST, trainer=trainer.state_dict()), phase_ends),
            ]
        )
        if comm.is_main_process():
            write_text(outputs.draft / CONFIG, config.dump(cfg))
            trainer.register_hooks([ShowProgress(), write_metrics(outputs, trainer.steps_done)])
        trainer.train()
        save(LAST, trainer=trainer.state_dict())
        latest.clear()
        save(FINAL)
        origin = Origin(folder / FINAL, cfg, trainer.trained_on, trainer.history.notes)
        evaluations = self._score(cfg, model.eval(), outputs, origin)
        if evaluations and may_choose:
            latest.update(evaluations[0].results)
            save(FINAL)
        if best:
            best.offer(trainer.steps_done, evaluations[0].results["overall"])
        if not evaluations and comm.is_main_process():
            write_report(outputs.draft, origin.path, cfg, "", UNSCORED)
