"""A run's folder: who may write there, and which checkpoints it keeps."""

import fcntl
import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from detectron2.config import CfgNode
from torch import Tensor

from vantage.engine import config
from vantage.engine.checkpoint import BEST, LAST, Checkpoint, read_checkpoint, save_checkpoint
from vantage.errors import InputError, abridge
from vantage.files import refuse_links

logger = logging.getLogger(__name__)

_LOCK = ".vantage-run"
SCORES = ("results.json", "report.html", "inference", "eval-*")
_OUTPUTS = ("config.yaml", "metrics.json", "labels", *SCORES)
# Keys that may change when a run resumes, because the weights do not depend on them.
_FREE_ON_RESUME = (
    *("OUTPUT_DIR", "MODEL.DEVICE", "MODEL.WEIGHTS", "DATASETS.TEST", "TEST.", "DATALOADER.NUM_WORKERS"),
    *("SOLVER.CHECKPOINT_PERIOD", "INPUT.FRAME_SIZE"),
)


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
    others = [path.name for pattern in _OUTPUTS for path in folder.glob(pattern)]
    if others and not (folder / _LOCK).exists():
        raise InputError(f"{folder} holds {abridge(others)}, which a run would replace. Set another OUTPUT_DIR.")
    return None


def require_same_config(source: str, saved: dict[str, Any], cfg: CfgNode) -> None:
    changes = [
        f"{key} was {_shown(old)} and is now {_shown(new)}"
        for key, old, new in config.differences(saved, config.plain(cfg))
        if not key.startswith(_FREE_ON_RESUME)
    ]
    if changes:
        raise InputError(f"Cannot resume {source} with another config: {abridge(changes)}.")


@contextmanager
def occupying(folder: Path, is_new: bool) -> Iterator[None]:
    """Keep other runs out. The system frees the lock however this process ends, and loaders do not inherit it."""
    refuse_links(folder, (_LOCK, *_OUTPUTS))
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / _LOCK).open("a") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            raise InputError(f"Another run is using {folder}. Stop it, or set another OUTPUT_DIR.") from None
        if is_new:  # one may have come and gone while this one read its data
            checkpoint_to_resume(folder, resume=False)
        yield


class BestModel:
    """The file holds its own score, so that the two agree wherever a run is cut off."""

    def __init__(self, cfg: CfgNode, metric: str) -> None:
        self._cfg, self._path = cfg, Path(cfg.OUTPUT_DIR) / BEST
        self._basis = {"dataset": cfg.DATASETS.TEST[0], "metric": metric}
        kept = (read_checkpoint(self._path).best if self._path.is_file() else None) or {}
        self._score = kept.get("score", -math.inf)
        if kept and not self._basis.items() <= kept.items():
            logger.warning("%s was chosen on %s, so it stays as it is.", self._path, kept.get("dataset"))
            self._score = math.inf

    def offer(self, weights: dict[str, Tensor], step: int, overall: dict[str, Any]) -> None:
        if (score := overall.get(self._basis["metric"])) is not None and score > self._score:
            self._score = float(score)
            save_checkpoint(self._path, self._cfg, weights, best=self._basis | {"score": self._score, "step": step})
            logger.info("That is the best %s so far, and is kept as %s", self._basis["metric"], self._path)


def _shown(value: object) -> object:
    return "not set" if value is None else value
