"""Checkpoints as detectors, for `vantage.detect.load_detector`."""

from collections.abc import Sequence
from pathlib import Path

from ndft.project import NDFT
from vantage.detect import Detector
from vantage.errors import InputError
from vantage.models.checkpoint import read_checkpoint
from vantage.models.jobs import Job


def open_checkpoint(source: str | Path, device: str, classes: Sequence[str], config_file: str) -> Detector:
    """Ours carry their config and classes. A stock one's config is the stated file, or the config.yaml beside it."""
    checkpoint, project = read_checkpoint(source), NDFT()
    if checkpoint.config and config_file:
        raise InputError(f"{checkpoint.source} holds its own config, so it takes no other.")
    if not (checkpoint.config or checkpoint.exported or config_file):
        if not (beside := Path(checkpoint.source).with_name("config.yaml")).is_file():
            raise InputError(
                f"{checkpoint.source} was not written by Vantage, so it needs its Detectron2 config: --model-config."
            )
        config_file = str(beside)
    cfg = project.load_config(Job(config_file, opts=("MODEL.DEVICE", device)), checkpoint)
    return project.detector(cfg, checkpoint, classes)
