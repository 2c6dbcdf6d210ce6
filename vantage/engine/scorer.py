"""Score a model on each of a config's test sets, and write results.json, the report and the predictions."""

import json
import logging
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from detectron2.config import CfgNode
from detectron2.data import MetadataCatalog
from detectron2.utils import comm

from vantage.data.catalog import load_records, register_datasets, usable_records
from vantage.data.names import short_dataset_name
from vantage.data.provenance import TrainedOn
from vantage.engine.run_folder import CONFIG, INFERENCE, holds_run, score_outputs
from vantage.errors import InputError, abridge
from vantage.files import write_text
from vantage.models import config, imagenet
from vantage.models.checkpoint import Checkpoint, read_checkpoint
from vantage.models.jobs import Job
from vantage.models.loading import Models
from vantage.outputs import Outputs, refuse_link
from vantage.reports.page import Section
from vantage.reports.run_page import write_report

logger = logging.getLogger(__name__)

type Results = dict[str, Any]


@dataclass(frozen=True)
class Evaluation:
    """Only the main rank gets results, and may call `report`.

    Attributes:
        report: gives the sections of report.html.
        faults: the names of the frames that could not be run.
        notes: what else belongs beside the scores.
    """

    results: Results
    report: Callable[[], list[Section]]
    faults: Sequence[str] = ()
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Origin:
    """Where a model came from.

    Attributes:
        config: the one that its file holds, if it holds one.
        notes: what else belongs beside its scores.
    """

    path: Path
    config: Mapping[str, Any] | None
    trained_on: TrainedOn
    notes: Sequence[str] = ()


class Scorer(Models):
    """The part of a project that scoring needs."""

    unscored: str  # what becomes of a frame that cannot be run

    @abstractmethod
    def evaluate(self, cfg: CfgNode, model: Any, dataset: str, folder: Path | None) -> Evaluation:
        """Score a module in training, or what `open_for_scoring` gave, on a dataset. Predictions go to `folder`."""

    @abstractmethod
    def check_scorable(self, cfg: CfgNode, dataset: str) -> None:
        """Raise what `evaluate` would, before the time is spent."""

    @abstractmethod
    def print_results(self, title: str, results: Results) -> None: ...

    def read_model(self, job: Job, source: str) -> tuple[Job, Checkpoint]:
        """With the job that the model's files complete."""
        return job, read_checkpoint(source)

    def open_for_scoring(self, job: Job, cfg: CfgNode, checkpoint: Checkpoint) -> Any:
        """Register the test sets and load the model. Afterwards `cfg` names the model's classes."""
        register_datasets(cfg, cfg.DATASETS.TEST)
        return self.load_model(cfg, checkpoint)

    def seen_by(self, model: Any) -> TrainedOn:
        """The frames that a model was fitted to after its checkpoint was written."""
        return TrainedOn()

    def _evaluate_job(self, job: Job) -> None:
        cfg = self.load_config(job)
        # A preset's own MODEL.WEIGHTS is where training starts, so without a named model it is the run's.
        named = "MODEL.WEIGHTS" in job.opts or not holds_run(Path(cfg.OUTPUT_DIR))
        source = cfg.MODEL.WEIGHTS if named and cfg.MODEL.WEIGHTS not in ("", imagenet.KEYWORD) else cfg.OUTPUT_DIR
        if not source:
            raise InputError("Name the model to score: MODEL.WEIGHTS PATH, a run folder or a checkpoint.")
        job, checkpoint = self.read_model(job, source)
        cfg = self.load_config(job, checkpoint)
        if not cfg.DATASETS.TEST:
            raise InputError("There is no val or test split to score. Pass --dataset DIR and --split NAME.")
        model = self.open_for_scoring(job, cfg, checkpoint)
        for name in cfg.DATASETS.TEST:
            usable_records(name, strictly=False)
            self.check_scorable(cfg, name)
        home, first = Path(checkpoint.source).parent, cfg.DATASETS.TEST[0]
        folder = Path(cfg.OUTPUT_DIR) if "OUTPUT_DIR" in job.opts or not holds_run(home) else home
        if holds_run(folder) or folder == Path():
            folder = _subfolder(folder, first)  # a run's own results stay as they are
        chose_it = checkpoint.best and checkpoint.best.get("dataset") in cfg.DATASETS.TEST
        notes = ["This split picked the checkpoint, so report your result on a different one."] * bool(chose_it)
        trained_on = checkpoint.trained_on or TrainedOn.from_config(checkpoint.config)
        origin = Origin(Path(checkpoint.source), checkpoint.config, trained_on | self.seen_by(model), notes)
        with on_main_rank(score_outputs(folder)) as outputs:
            evaluations = self._score(cfg, model, outputs, origin)
        if faults := sum(len(evaluation.faults) for evaluation in evaluations):
            raise InputError(f"{faults} of the frames could not be run. The others' scores are in {folder}.")

    def _score(self, cfg: CfgNode, model: Any, outputs: Outputs, origin: Origin) -> list[Evaluation]:
        """The first test set's files go into `outputs`, and each other's into a subfolder."""
        evaluations = []
        for index, name in enumerate(cfg.DATASETS.TEST):
            with ExitStack() as stack:
                own = (
                    stack.enter_context(on_main_rank(score_outputs(_subfolder(outputs.folder, name))))
                    if index
                    else outputs
                )
                evaluations.append(self.evaluate(cfg, model, name, own.draft / INFERENCE))
                if comm.is_main_process():
                    self._write(cfg, name, evaluations[-1], own, origin)
        return evaluations

    def _write(self, cfg: CfgNode, name: str, evaluation: Evaluation, outputs: Outputs, origin: Origin) -> None:
        warnings = [*origin.trained_on.leaks(load_records(name)), *origin.notes, *evaluation.notes]
        warnings += filter(None, [MetadataCatalog.get(name).get("incomplete", lambda: None)()])
        if faults := evaluation.faults:
            warnings.append(f"{len(faults)} frames could not be run, and {self.unscored}: {abridge(faults, 3)}.")
        scored, results = cfg.clone(), evaluation.results | {"warnings": warnings}
        scored.DATASETS.TEST = (name,)
        write_text(outputs.draft / INFERENCE / CONFIG, config.dump(scored))
        origin.trained_on.write(outputs.draft / INFERENCE)
        write_text(outputs.draft / "results.json", json.dumps(results, indent=2))
        first, *others = evaluation.report()
        sections = [replace(first, warnings=warnings), *others]
        write_report(outputs.draft, origin.path, origin.config, short_dataset_name(name), sections)
        outputs.publish()
        self.print_results(short_dataset_name(name), results)
        logger.info("The report is %s", outputs.folder / "report.html")


@contextmanager
def on_main_rank(outputs: Outputs) -> Iterator[Outputs]:
    """The main rank opens and publishes them. The others may write into their draft meanwhile."""
    with ExitStack() as stack:
        if comm.is_main_process():
            stack.enter_context(outputs)
        comm.synchronize()
        yield outputs


def _subfolder(folder: Path, dataset: str) -> Path:
    return refuse_link(folder / f"eval-{short_dataset_name(dataset)}")
