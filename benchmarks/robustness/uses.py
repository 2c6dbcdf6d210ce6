"""What else the confirmed models can do: hide a nuisance, lend their features to another dataset, and track."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from arms import BASELINE, DEFAULT, PLAIN_NDFT, Arm
from pooling import gain
from runs import Study
from shifts import SCREENING_FOLD, SHIFTS, Fold, Shift, folds_of
from tables import markdown

from vantage.files import read_json, read_yaml, write_text
from vantage.synthetic.datasets import render_dataset
from vantage.synthetic.plan import Plan

REAL, (RENDERED,) = Fold(None, True, SCREENING_FOLD), folds_of(SHIFTS["light"])
_FLIGHTS = Plan.with_defaults(seed=8, video=True, frames=30)
_EVERYTHING = Shift("all", True, lambda frame: True)
_MODELS = (BASELINE, PLAIN_NDFT, DEFAULT)


def probing(study: Study) -> str:
    """Plain NDFT beside the baseline, both trained on every condition of six dates, and probed on all dates."""
    study.run([(REAL, BASELINE), (REAL, PLAIN_NDFT)])
    baseline, ndft = (study.home(REAL) / arm.name for arm in (BASELINE, PLAIN_NDFT))
    found = _kept(
        ndft / "probe.json", lambda: study.ndft("probe", ndft, study.hit_uav, "--baseline", baseline, "--json")
    )
    rows = ([name.title(), *(one[key] for key in ("chance", "baseline", "model"))] for name, one in found.items())
    cost = gain([(_EVERYTHING, study.runs([REAL], BASELINE), study.runs([REAL], PLAIN_NDFT))], seen=True)
    table = markdown(["Balanced accuracy", "Chance", "Baseline", "Plain NDFT"], rows)
    return f"{table}\n\nOn the other three dates, NDFT's AP less the baseline's is {cost.value:+.1f}."


def transfer(study: Study) -> str:
    """Section 4.3: all but the class and box layers stay as the rendered town left them, and those learn HIT-UAV."""
    REAL.write(study.data(REAL), study.hit_uav, study.output / "town", study.stride)
    rows = []
    for arm in (BASELINE, PLAIN_NDFT):
        source, output = study.home(RENDERED) / arm.name, study.home(REAL) / f"transfer-{arm.name}"
        anchors = read_yaml(source / "config.yaml")["MODEL"]["ANCHOR_GENERATOR"]["SIZES"]
        options = f"MODEL.TRAINABLE roi_heads.box_predictor SOLVER.MAX_ITER {study.steps // 2} SOLVER.WARMUP_ITERS 5"
        start = "MODEL.WEIGHTS", str(source), "MODEL.ANCHOR_GENERATOR.SIZES", str(anchors), "SEED", str(study.seed)
        study.train(REAL, output, BASELINE.preset, [*options.split(), *start])
        scores = read_json(output / "results.json")["overall"]
        rows.append([arm.title, scores["AP"], scores["AP50"]])
    return markdown(["Features from", "AP", "AP50"], rows)


def tracking(study: Study) -> str:
    """`ndft predict --track` on videos with their logs, in a town that training did not have."""
    if not (flights := study.output / "flights").joinpath("conditions.csv").exists():
        render_dataset(flights, _FLIGHTS)

    def scores(arm: Arm) -> str:
        model = study.home(RENDERED) / arm.name
        study.ndft(
            "predict", model, flights / "videos" / "test*.mp4", "--track", "--no-draw", "--output", model / "tracks"
        )
        return study.ndft("score", flights, model / "tracks" / "mot", "--protocol", "mot", "--split", "test", "--json")

    rows = []
    for arm in _MODELS:
        found = _kept(study.home(RENDERED) / arm.name / "tracking.json", partial(scores, arm))
        night = found["conditions"]["weather"]["night"]
        rows.append([arm.title, *(found["overall"][key] for key in ("IDF1", "HOTA", "MOTA")), night["IDF1"]])
    return markdown(["Detector", "IDF1", "HOTA", "MOTA", "IDF1 at night, unseen"], rows)


def _kept(path: Path, compute: Callable[[], str]) -> Any:
    if not path.exists():
        write_text(path, compute())
    return read_json(path)
