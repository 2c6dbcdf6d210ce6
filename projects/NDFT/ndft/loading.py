"""Checkpoints as detectors, for `vantage.detect.load_detector`."""

from collections.abc import Sequence
from pathlib import Path

from ndft.project import NDFT
from vantage.detect import Detector
from vantage.errors import InputError
from vantage.models.jobs import Job


def open_checkpoint(source: str | Path, device: str, classes: Sequence[str], config_file: str) -> Detector:
    """Ours carry their config and classes. A stock one's config is the stated file, or the config.yaml beside it."""
    project = NDFT()
    job, checkpoint = project.read_model(Job(config_file, opts=("MODEL.DEVICE", device)), str(source))
    if checkpoint.config and config_file:
        raise InputError(f"{checkpoint.source} holds its own config, so it takes no other.")
    cfg = project.load_config(job, checkpoint)
    return project.detector(cfg, checkpoint, classes)
