"""A run's folder: which files are its own, and which checkpoints it keeps."""

import logging
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from detectron2.config import CfgNode

from vantage.errors import InputError
from vantage.models.checkpoint import BEST, FINAL, LAST, Checkpoint, read_checkpoint
from vantage.outputs import Outputs
from vantage.reports.page import is_page

logger = logging.getLogger(__name__)

CONFIG, METRICS, INFERENCE = "config.yaml", "metrics.json", "inference"
SCORES = (
    *("results.json", "report.html"),
    *(f"{INFERENCE}/{name}" for name in (CONFIG, "detections.json", "trained_on.json", "masks", "submission")),
)
IN_PLACE = (CONFIG, METRICS, "labels", LAST, BEST)  # users may edit the config, and put back an earlier checkpoint


def holds_run(folder: Path) -> bool:
    """One of ours or one of Detectron2's."""
    return any(folder.glob("model_*.pth"))


def checkpoint_to_resume(folder: Path, resume: bool) -> Checkpoint | None:
    """None if a new run may start there."""
    if resume and (folder / LAST).is_file():
        return read_checkpoint(folder / LAST)
    if holds_run(folder):
        advice = f"It has no {LAST} to resume from. Set" if resume else "Add --resume to continue it, or set"
        raise InputError(f"{folder} already holds a run. {advice} another OUTPUT_DIR.")
    return None


def run_outputs(folder: Path) -> Outputs:
    is_ours = (folder / LAST).is_file() or (folder / ".vantage-run").is_file()  # as release 0.3.0 marked its own
    return Outputs(folder, "train", (*IN_PLACE, FINAL, *SCORES), recognise=lambda path: is_ours)


def score_outputs(folder: Path) -> Outputs:
    is_ours = is_page(folder / "report.html") and (folder / INFERENCE / CONFIG).is_file()
    return Outputs(folder, "eval", SCORES, recognise=lambda path: is_ours)


class BestModel:
    """The file holds its own score, so that the two agree wherever a run is cut off."""

    def __init__(self, cfg: CfgNode, metric: str, save: Callable[[dict[str, Any]], None]) -> None:
        self._save, self._path = save, Path(cfg.OUTPUT_DIR) / BEST
        self._basis = {"dataset": cfg.DATASETS.TEST[0], "metric": metric}
        kept = (read_checkpoint(self._path).best if self._path.is_file() else None) or {}
        self._score = kept.get("score", -math.inf)
        if kept and not self._basis.items() <= kept.items():
            logger.warning("%s was chosen on %s, so it stays as it is.", self._path, kept.get("dataset"))
            self._score = math.inf

    def offer(self, step: int, overall: dict[str, Any]) -> None:
        if (score := overall.get(self._basis["metric"])) is not None and score > self._score:
            self._score = float(score)
            self._save(self._basis | {"score": self._score, "step": step})
            logger.info("That is the best %s so far, and is kept as %s", self._basis["metric"], self._path)
