"""The rows on running a detector."""

import contextlib
import io
import statistics
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import stock
import yolo
from timing import Bench, Contender, Row, seconds_for, warmed

from ndft.export import export
from ndft.project import NDFT
from vantage.data.layouts.hit_uav import CLASSES
from vantage.data.provenance import TrainedOn
from vantage.detect import load_detector
from vantage.detect.drawing import draw
from vantage.detect.predict import predict
from vantage.files import read_json
from vantage.footage.arguments import Footage
from vantage.media.images import find_images, read_image
from vantage.media.video import writing_video
from vantage.models.checkpoint import save_checkpoint
from vantage.models.jobs import Job

_FRAMES, _FEW = 36, 3


def fast_predictions(bench: Bench) -> Iterator[Row]:
    files = _frames(bench, _FRAMES)
    export(bench.model, int8 := bench.scratch / "fast.onnx", int8=True)
    models = {
        "`ndft predict`, `fast`": (bench.model, True),
        "… exported in int8": (int8, True),
        "… and with `--no-ranging`": (int8, False),
    }
    peer = stock.StockTrainer(stock.in_our_trainer(bench)).predictor()
    exports, runtimes = yolo.ask(bench, "export", model=yolo.model(bench, "yolo11s")), {}

    def fastest_yolo() -> float:
        nonlocal exports
        runtimes.update(yolo.ask(bench, "predict", models=exports, files=list(map(str, files))))
        exports = {(best := min(exports, key=runtimes.__getitem__)): exports[best]}  # only it goes on
        return float(runtimes[best])

    contenders = {name: _predicting(bench, model, files, ranging) for name, (model, ranging) in models.items()}
    times = bench.medians(contenders | {"stock": _stock_predicting(bench, peer), "yolo": fastest_yolo})
    for name, (model, ranging) in models.items():
        accuracy = _accuracy(bench, model, ranging)
        yield Row(name, "Stock R50-FPN, `DefaultPredictor`", times[name], times["stock"], accuracy)
        yield Row(name, f"YOLO11s, {next(iter(exports))}, {yolo.weights_note(bench)}", times[name], times["yolo"])


def stock_weights(bench: Bench) -> Iterator[Row]:
    trainer, path = stock.in_our_trainer(bench), bench.scratch / "r50.pth"
    save_checkpoint(path, trainer.cfg, trainer.model.state_dict(), TrainedOn())
    ours, peer = _predicting(bench, path, _frames(bench, _FEW), scale=1), stock.StockTrainer(trainer).predictor()
    times = bench.medians({"ours": ours, "theirs": _stock_predicting(bench, peer)})
    image = _frames(bench, 1)[0]
    gap = np.abs(np.subtract(*(np.asarray(one(image).confidence) for one in (load_detector(path), peer)))).max()
    accuracy = f"Scores differ by {gap:.0e} at most"
    yield Row("Stock R50-FPN's inference", "`DefaultPredictor`", times["ours"], times["theirs"], accuracy)


def drawing(bench: Bench) -> Iterator[Row]:
    predictor, images = load_detector(bench.model), list(map(read_image, _frames(bench, _FRAMES)))
    found = [one.select(np.asarray(one.confidence) >= 0.5) for one in map(predictor, images)]

    def encode() -> None:
        with writing_video(bench.scratch / "drawn.mp4", 30) as add:
            for image, one in zip(images, found, strict=True):
                add(draw(image, one, predictor.classes))

    spent = seconds_for(lambda: list(map(predictor, images)))
    yield Row("Drawing and encoding a frame", "`fast` on it", seconds_for(encode) / len(images), spent / len(images))


def _frames(bench: Bench, count: int) -> list[Path]:
    files = find_images(next(bench.hit_uav.rglob("val/")))
    return list(files[:: len(files) // count][:count])


def _predicting(
    bench: Bench, model: Path, files: Sequence[Path], ranging: bool = True, scale: float | None = None
) -> Contender:
    footage = Footage(files, bench.scratch / f"found-{model.name}", drawn=False)
    return warmed(partial(predict, load_detector(model, ranging=ranging, scale=scale), footage), len(files))


def _stock_predicting(bench: Bench, peer: stock.StockPredictor) -> Contender:
    return warmed(partial(stock.predict_files, peer, _frames(bench, _FEW), bench.scratch / "stock.json"), _FEW)


def _accuracy(bench: Bench, model: Path, ranging: bool) -> str:
    if not (folder := model).is_dir():
        folder = bench.scratch / f"scored-{ranging}"
        opts = "MODEL.WEIGHTS", str(model), "INPUT.RANGING.ENABLED", str(ranging), "OUTPUT_DIR", str(folder)
        with contextlib.redirect_stdout(io.StringIO()):
            NDFT().run(Job(dataset=str(bench.hit_uav), eval_only=True, opts=opts))
    scores = read_json(folder / "results.json")["overall"]
    common = statistics.mean(scores["classes"][name]["AP50"] for name in CLASSES[:3])
    return f"AP {scores['AP']:.1f}, AP50 {scores['AP50']:.1f}; {common:.1f} without OtherVehicle"
