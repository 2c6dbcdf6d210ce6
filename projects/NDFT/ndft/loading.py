"""Checkpoints as detectors, for `vantage.detect.load_detector`."""

from collections.abc import Sequence
from pathlib import Path

from ndft.predictor import TorchDetector
from ndft.project import NDFT
from ndft.stock import read_any_checkpoint
from vantage.detect import Detector
from vantage.detect.loading import is_hub_model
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


def open_own(source: str | Path, device: str, verb: str) -> TorchDetector:
    """One of our runs or checkpoints, in fp32, for work on its network."""
    project = NDFT()
    job = Job(opts=("MODEL.DEVICE", device, "SOLVER.PRECISION", "fp32"))
    checkpoint = None if is_hub_model(source) else read_any_checkpoint(str(source))
    if not checkpoint or checkpoint.exported or not checkpoint.config:
        raise InputError(f"{source} is an export already, or not Vantage's. {verb} a run or its checkpoint.")
    cfg = project.load_config(job, checkpoint)
    return TorchDetector(cfg, project.load_module(cfg, checkpoint), trained_on=checkpoint.trained_on)
