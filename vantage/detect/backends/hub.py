"""Hugging Face's detection models."""

from collections.abc import Sequence

from vantage.detect.detector import Detector
from vantage.errors import InputError


def open_hub_model(name: str, device: str, classes: Sequence[str]) -> Detector:
    raise InputError(f"There is no model at {name}.")
