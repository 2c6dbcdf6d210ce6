"""The rows on training a detector."""

import contextlib
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

import stock
from timing import Bench, Row, seconds_for, stepping, warmed

from ndft.project import NDFT
from vantage.data.layouts.hit_uav import CLASSES
from vantage.engine.trainer import PhasedTrainer
from vantage.files import read_json
from vantage.models.jobs import Job

_WITH_HEADS = "NDFT.WARMUP_FRACTION 0 NDFT.HEAD_STEPS 3"
_TINY = "SOLVER.IMS_PER_BATCH 1 NDFT.HEAD.BATCH_SIZE 1 MODEL.RESNETS.DEPTH 50 MODEL.ROI_HEADS.BATCH_SIZE_PER_IMAGE 8"
_ALLOWED_S = 300


def fast_steps(bench: Bench) -> Iterator[Row]:
    """On a CPU the warm-up is long enough to decode most frames, as the first minute of a run does."""
    steps, warm_up = (2, 3) if bench.is_rehearsal else (60, 10) if bench.has_gpu else (15, 400)
    times = bench.medians(
        {
            preset: stepping(_trainer(bench, preset, _WITH_HEADS), steps, 5 if preset == "light-rcnn" else warm_up)
            for preset in ("fast", "fast-ndft", "light-rcnn")
        }
    )
    for preset in ("fast", "fast-ndft"):
        yield Row(f"A step of `{preset}`", "`light-rcnn`", times[preset], times["light-rcnn"])


def stock_steps(bench: Bench) -> Iterator[Row]:
    ours, steps = stock.in_our_trainer(bench), 20 if bench.has_gpu else 1
    yield _beside_default_trainer(bench, "A step of stock R50-FPN", ours, steps, 0)


def paper_steps(bench: Bench) -> Iterator[Row]:
    """Ours also trains three heads and faces them. The weights are random, and the rate is 0 so that they stay sane."""
    options = f"{_WITH_HEADS} NDFT.SCHEDULE replay MODEL.WEIGHTS= SOLVER.BASE_LR 0 {_TINY * bench.is_rehearsal}"
    yield _beside_default_trainer(bench, "A step of `A+V+W`", _trainer(bench, "A+V+W", options), 3, 4)


def accurate_run(bench: Bench) -> Iterator[Row]:
    short = "SOLVER.MAX_ITER 2 SOLVER.IMS_PER_BATCH 2 TEST.SCALE 0.2" * bench.is_rehearsal
    job = Job(
        "accurate", str(bench.hit_uav), opts=[*short.split(), "OUTPUT_DIR", str(run := bench.scratch / "accurate")]
    )
    with contextlib.redirect_stdout(sys.stderr):
        seconds = seconds_for(lambda: NDFT().run(job))
    yield Row("A whole run of `accurate`, scored", "Five minutes", seconds, _ALLOWED_S, accuracy(run))


def accuracy(folder: Path) -> str:
    """Without OtherVehicle, whose 12 boxes would decide most differences."""
    scores = read_json(folder / "results.json")["overall"]["classes"]
    return ", ".join(
        f"{key} {statistics.mean(scores[name][key] for name in CLASSES[:3]):.1f}" for key in ("AP", "AP50")
    )


def _beside_default_trainer(bench: Bench, work: str, ours: PhasedTrainer, steps: int, after: int) -> Row:
    theirs = stock.StockTrainer(ours)
    times = bench.medians({"ours": stepping(ours, steps, after), "theirs": warmed(lambda: theirs.train(steps), steps)})
    return Row(work, "`DefaultTrainer`" + ", with AMP" * bench.has_gpu, times["ours"], times["theirs"])


def _trainer(bench: Bench, preset: str, options: str) -> PhasedTrainer:
    """`KEY=` stands for an empty value."""
    opts = [part for word in options.split() for part in word.split("=")]
    return NDFT().prepare_training(
        Job(preset, str(bench.hit_uav), opts=[*opts, "OUTPUT_DIR", str(bench.scratch / "no")])
    )
