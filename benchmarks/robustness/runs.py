"""Short runs that branch from a shared warm-up. Whatever is finished is not run again."""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from arms import SCREENING_START, Arm
from pooling import Runs
from shifts import Fold

_CROPS = "INPUT.OBJECT_CROP.SIZE 128"  # the same pixels a step in every fold
_RATE = "SOLVER.BASE_LR 0.004"  # twice the preset's, which suits a short run
_PROPOSALS = "MODEL.RPN.PRE_NMS_TOPK_TEST 600 MODEL.RPN.POST_NMS_TOPK_TEST 300"  # plenty for these frames
_ONE_PASS = "TEST.SCALE 1"  # the arms differ in their training, so none gets a search for its scale
_WARMUP = "SOLVER.LR_SCHEDULER_NAME WarmupMultiStepLR SOLVER.STEPS [] SOLVER.WARMUP_ITERS 20 DATASETS.TEST ()"
_BRANCH = "SOLVER.WARMUP_ITERS 5 NDFT.WARMUP_FRACTION 0 NDFT.HEAD_STEPS 40 NDFT.REPLAY.BETA 0.9"


@dataclass(frozen=True)
class Study:
    """`steps` is the length of the warm-up, and of each branch."""

    hit_uav: Path
    output: Path
    seed: int
    steps: int
    stride: int
    jobs: int

    def data(self, fold: Fold) -> Path:
        return self.home(fold) / "data"

    def home(self, fold: Fold) -> Path:
        stage = "screen" if fold.screening else "confirm"
        return self.output / f"{stage}-seed{self.seed}-steps{self.steps}-stride{self.stride}" / fold.name

    def is_done(self, fold: Fold, arm: Arm) -> bool:
        return (self.home(fold) / arm.name / "report.html").exists()

    def runs(self, folds: Iterable[Fold], arm: Arm) -> Runs:
        return tuple((fold, self.home(fold) / arm.name) for fold in folds)

    def run(self, wanted: Iterable[tuple[Fold, Arm]]) -> None:
        wanted = [pair for pair in wanted if not self.is_done(*pair)]
        folds = list(dict.fromkeys(fold for fold, _ in wanted))
        for fold in folds:
            fold.write(self.data(fold), self.hit_uav, self.output / "town", self.stride)
        with ThreadPoolExecutor(self.jobs) as pool:
            warmups = {fold: pool.submit(self._warm_up, fold) for fold in folds}
            started: dict[tuple[Fold, str], Future[None]] = {}

            def branch(fold: Fold, arm: Arm) -> None:
                started.get((fold, arm.rescores), warmups[fold]).result()  # earlier in the queue, so it cannot starve
                self._branch(fold, arm)

            for fold, arm in sorted(wanted, key=lambda pair: bool(pair[1].rescores)):
                started[fold, arm.name] = pool.submit(branch, fold, arm)
        for job in started.values():
            job.result()

    def train(self, fold: Fold, output: Path, preset: str, options: Sequence[str]) -> None:
        if not (output / "report.html").exists():
            start = "--config-file", preset, "--resume", "--dataset", self.data(fold), "DATASETS.CLASSES", fold.classes
            common = f"SOLVER.MAX_ITER {self.steps} {_RATE} {_CROPS} {_PROPOSALS} {_ONE_PASS} "
            common += SCREENING_START * fold.screening
            self.ndft("train", *start, *common.split(), *options, "OUTPUT_DIR", output)

    def ndft(self, *arguments: object) -> str:
        threads = str(max(1, len(os.sched_getaffinity(0)) // self.jobs))
        command = [sys.executable, "-m", "ndft.cli", *map(str, arguments)]
        print("ndft", shlex.join(command[3:]), file=sys.stderr)
        environment = {"OMP_NUM_THREADS": threads, **os.environ}
        return subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout

    def _warm_up(self, fold: Fold) -> None:
        self.train(fold, self.home(fold) / "warm-up", "fast-baseline", [*_WARMUP.split(), "SEED", str(2 * self.seed)])

    def _branch(self, fold: Fold, arm: Arm) -> None:
        """Its seed differs from the warm-up's, or it would meet the same batches again."""
        home = self.home(fold)
        if arm.rescores:
            self.ndft("eval", home / arm.rescores, *arm.options, "OUTPUT_DIR", home / arm.name)
        else:
            start = "MODEL.WEIGHTS", str(home / "warm-up"), "SEED", str(2 * self.seed + 1)
            self.train(fold, home / arm.name, arm.preset, [*_BRANCH.split(), *start, *arm.options])
