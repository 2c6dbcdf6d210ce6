"""A resumed run keeps the config that was fitted to its data, and notices if the data has changed."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from detectron2.config import CfgNode

from vantage.data.dataset import Record
from vantage.data.provenance import changes, label_digests
from vantage.engine.run_folder import CONFIG
from vantage.errors import InputError, abridge
from vantage.models import config

logger = logging.getLogger(__name__)

# Keys that may change when a run resumes, because the weights do not depend on them.
_FREE = (
    *("OUTPUT_DIR", "MODEL.DEVICE", "MODEL.WEIGHTS", "DATASETS.TEST", "TEST.", "DATALOADER.NUM_WORKERS"),
    *("SOLVER.CHECKPOINT_PERIOD", "SOLVER.IMS_PER_PASS", "SOLVER.CUDA_GRAPHS", "DATALOADER.CACHE_GB"),
)


@dataclass
class History:
    """What the training state holds about the run's inputs.

    Attributes:
        asked: the config as it was given, before anything was fitted to the data.
        labels: the training frames' `label_digests`.
        notes: a sentence for each time that the data changed.
    """

    asked: dict[str, Any] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def from_state(cls, state: dict[str, Any] | None) -> Self:
        return cls(**(state or {}).get("history", {}))

    def meet(self, records: Sequence[Record], step: int, is_over: bool) -> bool:
        """Take in the training frames as they are now. Returns whether the run goes on with changed ones."""
        before, now = self.labels, label_digests(records)
        changed = before and changes(before, now)
        if is_over:
            if changed:
                logger.warning("The training data has changed since this run ended: %s. It trains no further.", changed)
            return False
        self.labels = now
        if changed:
            self.notes.append(f"The training data changed after step {step}: {changed}.")
            logger.warning("%s The run goes on, with the settings that were fitted at its start.", self.notes[-1])
        return bool(changed)


def restore(cfg: CfgNode, saved: dict[str, Any], source: str, fitted_keys: Callable[[], set[str]]) -> None:
    """Turn the config that is asked for into the saved one, or name what the user has changed.

    Args:
        fitted_keys: gives the keys in which the two differ only because fitting wrote to them.
    """
    asked = config.plain(cfg)
    differing = [one for one in config.differences(saved, asked) if not one[0].startswith(_FREE)]
    fitted = fitted_keys() if differing else set()
    if refused := [
        f"{key} was {_shown(old)} and is now {_shown(new)}" for key, old, new in differing if key not in fitted
    ]:
        raise InputError(
            f"Cannot resume {source} with another config: {abridge(refused)}.\n"
            f"To go on as it was, pass --config-file {Path(source).with_name(CONFIG)}"
        )
    free = [(key, new) for key, _, new in config.differences(saved, asked) if key.startswith(_FREE)]
    config.replace_values(cfg, saved, source)
    for key, value in free:
        config.merge(cfg, config.nested(key, value), source)


def _shown(value: object) -> object:
    return "not set" if value is None else value
