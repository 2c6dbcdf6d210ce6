"""Checkpoints as detectors, for `vantage.detect.load_detector`."""

from collections.abc import Sequence
from pathlib import Path

from ndft.project import NDFT
from ndft.stock import config_beside, read_any_checkpoint
from vantage.detect import Detector
from vantage.errors import InputError
from vantage.models.jobs import Job


def open_checkpoint(source: str | Path, device: str, classes: Sequence[str], config_file: str) -> Detector:
    """Ours carry their config and classes. A stock one's config is the stated file, or the config.yaml beside it."""
    checkpoint, project = read_any_checkpoint(source), NDFT()
    if checkpoint.config and config_file:
        raise InputError(f"{checkpoint.source} holds its own config, so it takes no other.")
    if not (checkpoint.config or checkpoint.exported or config_file):
        config_file = config_beside(checkpoint)
    cfg = project.load_config(Job(config_file, opts=("MODEL.DEVICE", device)), checkpoint)
    return project.detector(cfg, checkpoint, classes)
