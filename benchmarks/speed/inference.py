"""The rows on running a detector."""

import contextlib
import io
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import stock
import yolo
from timing import Bench, Contender, Row, seconds_for, warmed
from training import accuracy

from ndft.export import export
from ndft.project import NDFT
from vantage.data.provenance import TrainedOn
from vantage.detect import load_detector
from vantage.detect.predict import predict
from vantage.footage.arguments import Footage
from vantage.media.images import find_images, read_image
from vantage.media.video import writing_video
from vantage.models.checkpoint import save_checkpoint
from vantage.models.jobs import Job

_FRAMES, _FEW, _GPU_FRAMES = 290, 3, 2029
_VIDEO_FRAMES = 12


def fast_predictions(bench: Bench) -> Iterator[Row]:
    """From files to results. On a CPU, with one thread on one core, and then with two on two."""
    count = _FEW if bench.is_rehearsal else _GPU_FRAMES if bench.has_gpu else _FRAMES
    files, models = list(map(str, _frames(bench, count, "train" if bench.has_gpu else "val"))), {"`fast`": bench.model}
    if not bench.has_gpu:
        for name, is_int8 in (("its export", False), ("its export in int8", True)):
            export(bench.model, path := bench.scratch / f"fast-{is_int8}.onnx", int8=is_int8)
            models[name] = path
    scores = {name: _accuracy(bench, model) for name, model in models.items()}
    peers = {name: yolo.Peer(bench, name) for name in ("YOLO11s", "YOLO11n")}
    cores = sorted(os.sched_getaffinity(0))
    for threads in [len(cores)] if bench.has_gpu else [1, 2][: len(cores)]:
        os.sched_setaffinity(0, cores[:threads])
        ours = {name: partial(_in_a_process, bench, model, files, threads) for name, model in models.items()}
        times = bench.medians(ours | {name: peer.fastest(files, threads) for name, peer in peers.items()})
        os.sched_setaffinity(0, cores)
        for name in models:
            work = f"`ndft predict`, {name}" + ("" if bench.has_gpu else f", {threads} thread{'s' * (threads > 1)}")
            for peer, own in peers.items():
                yield Row(work, f"{peer}, {own.runtime}", times[name], times[peer], scores[name])


def large_video(bench: Bench) -> Iterator[Row]:
    """A camera pans over a mosaic of val frames. Both models run it at their own scale."""
    tiles = np.array([read_image(file) for file in _frames(bench, 35)]).reshape(5, 7, 512, 640, 3)
    mosaic, count = tiles.swapaxes(1, 2).reshape(5 * 512, 7 * 640, 3), 2 if bench.is_rehearsal else _VIDEO_FRAMES
    with writing_video(video := bench.scratch / "4k.mp4", 30) as add:
        for step in range(count):
            add(np.ascontiguousarray(mosaic[2 * step :, 4 * step :][:2160, :3840]))
    if not (two_stage := bench.two_stage):
        short = f"SOLVER.MAX_ITER {2 if bench.is_rehearsal else 400} DATASETS.TEST () OUTPUT_DIR".split()
        NDFT().run(Job("light-rcnn", str(bench.hit_uav), opts=[*short, str(two_stage := bench.scratch / "two-stage")]))

    def tracking(model: Path) -> Contender:
        detector, footage = load_detector(model, scale=1), Footage([video], bench.scratch / "tracked")
        return lambda: seconds_for(lambda: predict(detector, footage, tracker="ground")) / count

    times = bench.medians({"ours": tracking(bench.model), "theirs": tracking(two_stage)})
    yield Row("A 4K frame, tracked and drawn, `fast`", "`light-rcnn`", times["ours"], times["theirs"])


def stock_weights(bench: Bench) -> Iterator[Row]:
    trainer, path = stock.in_our_trainer(bench), bench.scratch / "r50.pth"
    save_checkpoint(path, trainer.cfg, trainer.model.state_dict(), TrainedOn())
    ours, peer = _predicting(bench, path, _frames(bench, _FEW)), stock.StockTrainer(trainer).predictor()
    times = bench.medians({"ours": ours, "theirs": _stock_predicting(bench, peer)})
    image = _frames(bench, 1)[0]
    gap = np.abs(np.subtract(*(np.asarray(one(image).confidence) for one in (load_detector(path), peer)))).max()
    accuracy = f"Scores differ by {gap:.0e} at most"
    yield Row("Stock R50-FPN's inference", "`DefaultPredictor`", times["ours"], times["theirs"], accuracy)


def _frames(bench: Bench, count: int, split: str = "val") -> list[Path]:
    files = find_images(next(bench.hit_uav.rglob(f"{split}/")))
    return list(files[:: max(1, len(files) // count)][:count])


def _in_a_process(bench: Bench, model: Path, files: Sequence[str], threads: int) -> float:
    """As for the peers, since a runtime's threads are set as it starts."""
    command = [
        sys.executable,
        str(Path(__file__).with_name("predict_worker.py")),
        str(model),
        str(bench.scratch / "found"),
    ]
    environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
    return float(subprocess.check_output(command, input=json.dumps(files), env=environment, text=True))


def _predicting(bench: Bench, model: Path, files: Sequence[Path]) -> Contender:
    footage = Footage(files, bench.scratch / f"found-{model.name}", drawn=False)
    return warmed(partial(predict, load_detector(model, scale=1), footage), len(files))


def _stock_predicting(bench: Bench, peer: stock.StockPredictor) -> Contender:
    return warmed(partial(stock.predict_files, peer, _frames(bench, _FEW), bench.scratch / "stock.json"), _FEW)


def _accuracy(bench: Bench, model: Path) -> str:
    if not (folder := model).is_dir():
        opts = "MODEL.WEIGHTS", str(model), "OUTPUT_DIR", str(folder := bench.scratch / f"scored-{model.stem}")
        with contextlib.redirect_stdout(io.StringIO()):
            NDFT().run(Job(dataset=str(bench.hit_uav), eval_only=True, opts=opts))
    return accuracy(folder)
