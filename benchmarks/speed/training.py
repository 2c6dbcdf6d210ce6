"""The rows on training a detector."""

from collections.abc import Iterator, Sequence

import stock
import yolo
from timing import Bench, Row, seconds_for, stepping, warmed

from ndft.predictor import TorchDetector
from ndft.project import NDFT
from vantage.data.dataset import Record
from vantage.data.folder import open_dataset
from vantage.data.layouts.hit_uav import CLASSES
from vantage.detect import Pipeline
from vantage.engine.trainer import PhasedTrainer
from vantage.models.jobs import Job
from vantage.scoring.boxes import BoxTable
from vantage.scoring.protocols import coco
from vantage.scoring.results import detection_rows
from vantage.scoring.summary import score

_WANTED_AP50 = 60
_FIRST_STEPS, _MORE_STEPS = 450, 1.5
_PEERS_TIME = 2.0
_SHORT_RUN = "SOLVER.BASE_LR 0.004 SOLVER.WARMUP_ITERS 20 NDFT.HEAD_STEPS 40"


def adversary_steps(bench: Bench) -> Iterator[Row]:
    """On a CPU the paper's preset takes one image a step in place of 32, and so do its heads."""
    one_image = "" if bench.has_gpu else "SOLVER.IMS_PER_BATCH 1 NDFT.HEAD.BATCH_SIZE 1"
    for preset, options, steps, head_steps in (
        ("fast-ndft", "", 10, 22),
        ("A+V+W", f"MODEL.WEIGHTS= {one_image}", 1, 1),
    ):
        common = f"{options} NDFT.SCHEDULE replay NDFT.WARMUP_FRACTION 0 NDFT.HEAD_STEPS {head_steps}"
        ndft = stepping(_trainer(bench, preset, common), steps, after=head_steps)
        times = bench.medians(
            {"ndft": ndft, "plain": stepping(_trainer(bench, preset, f"{common} NDFT.GAMMA {{}}"), steps)}
        )
        yield Row(f"An NDFT step, `{preset}`, `replay`", "γ = 0", times["ndft"], times["plain"])


def stock_steps(bench: Bench) -> Iterator[Row]:
    ours, steps = stock.in_our_trainer(bench), 20 if bench.has_gpu else 1
    theirs = stock.StockTrainer(ours)
    times = bench.medians({"ours": stepping(ours, steps), "theirs": warmed(lambda: theirs.train(steps), steps)})
    yield Row("A step of stock R50-FPN", "`DefaultTrainer`", times["ours"], times["theirs"])


def whole_runs(bench: Bench) -> Iterator[Row]:
    """`fast-ndft` gets longer schedules until one reaches the mark. Each peer gets twice its time, without set-up."""
    records, steps = open_dataset(bench.hit_uav).records("val"), _FIRST_STEPS
    while (run := _run_fast(bench, steps, "replay", records))[1]["AP50"] < _WANTED_AP50:
        steps = round(steps * _MORE_STEPS)
    seconds, scores = run
    slow, others = _run_fast(bench, steps, "monitor", records)
    accuracy = f"AP {scores['AP']:.1f} against {others['AP']:.1f}"
    yield Row(f"A run of `fast-ndft`, {steps} steps, `replay`", "`monitor`", seconds, slow, accuracy)

    def row(peer: str, reached: float) -> Row:
        accuracy = f"AP50 {scores['AP50']:.1f} against {reached:.1f}"
        if reached >= _WANTED_AP50:
            accuracy += "; the peer may have needed less time"
        work = f"`fast-ndft` to AP50 {_WANTED_AP50}, from ImageNet weights"
        return Row(work, peer, seconds, _PEERS_TIME * seconds, accuracy, at_least=reached < _WANTED_AP50)

    job = {"data": str(yolo.write_dataset(bench)), "files": [record["file_name"] for record in records]}
    found = yolo.ask(bench, "train", model=yolo.model(bench, "yolo11n"), seconds=_PEERS_TIME * seconds, **job)
    yield row(f"YOLO11n, {yolo.weights_note(bench)}", _scores(records, BoxTable.from_rows(found["detections"]))["AP50"])

    peer, spent = stock.StockTrainer(stock.in_our_trainer(bench)), 0.0
    while spent < _PEERS_TIME * seconds:
        spent += seconds_for(lambda: peer.train(1))
    few = records if bench.has_gpu else records[::8]
    yield row("Stock R50-FPN, ImageNet weights", _scores(few, _detect(peer.predictor(), few))["AP50"])


def _trainer(bench: Bench, preset: str, options: str) -> PhasedTrainer:
    """`KEY=` stands for an empty value."""
    opts = [part for word in options.split() for part in word.split("=")]
    return NDFT().prepare_training(
        Job(preset, str(bench.hit_uav), opts=[*opts, "OUTPUT_DIR", str(bench.scratch / "no")])
    )


def _run_fast(bench: Bench, steps: int, schedule: str, records: Sequence[Record]) -> tuple[float, dict[str, float]]:
    short = f"SOLVER.MAX_ITER {steps} {_SHORT_RUN} NDFT.SCHEDULE {schedule}"
    seconds = seconds_for((trainer := _trainer(bench, "fast-ndft", short)).train)
    return seconds, _scores(records, _detect(Pipeline(TorchDetector(trainer.cfg, trainer.model)), records))


def _detect(predictor: Pipeline | stock.StockPredictor, records: Sequence[Record]) -> BoxTable:
    found = (predictor(record["file_name"], record["conditions"]) for record in records)
    return BoxTable.concatenate([detection_rows(frame, one) for frame, one in enumerate(found)])


def _scores(records: Sequence[Record], detections: BoxTable) -> dict[str, float]:
    return dict(score(records, detections, CLASSES, [], coco()).overall.scores)
