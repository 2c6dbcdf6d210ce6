"""Train each arm on each fold, and keep its detections on the test frames. Whatever is finished is not run again."""

import itertools
import logging
import multiprocessing
import os
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import yaml
from arms import LOGS, Arm
from shifts import Fold
from side_by_side import train_side_by_side

from ndft.project import NDFT
from vantage.data.dataset import Dataset
from vantage.data.folder import open_dataset
from vantage.detect import load_detector
from vantage.detect.pipeline import ClipPipeline
from vantage.geometry.samples import Sample, gathered
from vantage.media.images import read_image
from vantage.memory import keep_freed_memory
from vantage.models.checkpoint import FINAL, save_checkpoint
from vantage.models.jobs import Job
from vantage.scoring.results import detection_rows

_FOUND = "detections.npz"
_AT_ONCE = 12  # on a GPU


@dataclass(frozen=True)
class Run:
    fold: Fold
    arm: Arm
    seed: int


@dataclass(frozen=True)
class Study:
    """`options` are config keys and values for every run."""

    hit_uav: Path
    output: Path
    stride: int
    jobs: int
    options: tuple[str, ...] = ()

    def home(self, fold: Fold) -> Path:
        return self.output / ("screen" if fold.screening else "confirm") / fold.name

    def dataset(self, fold: Fold) -> Dataset:
        return open_dataset(self.home(fold) / "data", yaml.safe_load(fold.classes))

    def folder(self, run: Run) -> Path:
        return self.home(run.fold) / f"{run.arm.name}-{run.seed}"

    def detections(self, run: Run, logs: str) -> np.ndarray:
        """Rows of a `BoxTable`."""
        return np.load(self.folder(run) / _FOUND)[logs]

    def run(self, wanted: Sequence[Run]) -> None:
        wanted = [run for run in wanted if not (self.folder(run) / _FOUND).exists()]
        for fold in dict.fromkeys(run.fold for run in wanted):
            fold.write(self.home(fold) / "data", self.hit_uav, self.output / "town", self.stride)
        os.environ.setdefault("OMP_NUM_THREADS", str(max(1, (os.cpu_count() or 1) // self.jobs)))
        with ProcessPoolExecutor(self.jobs, multiprocessing.get_context("spawn"), keep_freed_memory) as pool:
            started = []
            for runs in itertools.batched(wanted, _AT_ONCE, strict=False):
                if torch.cuda.is_available():
                    self.train_together([run for run in runs if not (self.folder(run) / FINAL).exists()])
                started += [pool.submit(self._finish, run) for run in runs]
            for one in started:
                one.result()

    def train_together(self, runs: Sequence[Run]) -> None:
        trainers = [NDFT().prepare_training(self._job(run)) for run in runs]
        if trainers:
            train_side_by_side(trainers)
        for run, trainer in zip(runs, trainers, strict=True):
            self.folder(run).mkdir(exist_ok=True)
            save_checkpoint(self.folder(run) / FINAL, trainer.cfg, NDFT().weights(trainer.model), trainer.trained_on)

    def _job(self, run: Run) -> Job:
        own = "DATASETS.CLASSES", run.fold.classes, "DATASETS.TEST", "()", "SEED", str(run.seed)
        words = (word.replace("HOME", str(self.home(run.fold))) for word in run.arm.text.split())
        opts = [*own, *self.options, *words, "OUTPUT_DIR", str(self.folder(run))]
        return Job(run.arm.preset, str(self.home(run.fold) / "data"), resume=True, opts=opts)

    def _finish(self, run: Run) -> None:
        """No arm searches for its scale, so that they differ only in their training."""
        logging.disable(logging.WARNING)
        if not (self.folder(run) / FINAL).exists():
            NDFT().run(self._job(run))
        pipeline, records = load_detector(self.folder(run), scale=1), self.dataset(run.fold).records("test")
        names = [name for name in LOGS if name == "true" or (pipeline.spec.ranging and not run.fold.screening)]
        clip, found = ClipPipeline(pipeline, "", []), {name: [np.empty((0, 7))] for name in names}
        frames = ((frame, read_image(record["file_name"])) for frame, record in enumerate(records))
        for batch, name in ((batch, name) for batch in gathered(frames, pipeline.spec.ahead_px) for name in names):
            samples = [Sample.of_image(image, _logged(records[i]["conditions"], name), str(i)) for i, image in batch]
            clip.look_ahead(samples)
            found[name] += [detection_rows(int(sample.name), clip.detect(sample)) for sample in samples]
        joined = {name: np.concatenate(found[name]) for name in names}
        np.savez(draft := self.folder(run) / "draft.npz", allow_pickle=False, **joined)
        draft.rename(draft.with_name(_FOUND))


def _logged(conditions: dict[str, float], logs: str) -> dict[str, float]:
    return {} if (factor := LOGS[logs]) is None else {**conditions, "altitude_m": factor * conditions["altitude_m"]}
