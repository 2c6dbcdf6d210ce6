"""The covariate that the filter depends on (θ): one numeric condition, standardised."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from detectron2.config import CfgNode

from vantage.data.dataset import Record
from vantage.errors import InputError, suggest
from vantage.telemetry.conditions import Conditions, column_key

logger = logging.getLogger(__name__)

_USUAL = ("pitch_deg", "altitude_m", "pose")  # flight logs have the first two
_LIMIT = 3.0  # a value far outside the training range must not make a filter that was never trained


@dataclass(frozen=True)
class Theta:
    column: str = ""
    mean: float = 0.0
    spread: float = 1.0

    @classmethod
    def from_config(cls, cfg: CfgNode) -> Self:
        theta = cfg.VIEWSEG.THETA
        return cls("" if theta.ESTIMATE else theta.COLUMN, theta.MEAN, theta.SPREAD)

    @property
    def columns(self) -> list[str]:
        return [self.column] if self.column else []

    def of(self, conditions: Conditions) -> float:
        """NaN where it is unknown, which makes the model estimate it."""
        if (given := conditions.get(self.column)) is None:
            return math.nan
        try:
            value = float(given)
        except TypeError, ValueError:
            raise InputError(f"{self.column} is {given!r}, but the model needs a number.") from None
        return float(np.clip((value - self.mean) / self.spread, -_LIMIT, _LIMIT))


def fit_theta(cfg: CfgNode, records: Sequence[Record]) -> None:
    theta = cfg.VIEWSEG.THETA
    for column in [column_key(theta.COLUMN)] if theta.COLUMN else _USUAL:
        values = [value for record in records if isinstance(value := record["conditions"].get(column), int | float)]
        if len(set(values)) > 1:
            theta.COLUMN, theta.MEAN, theta.SPREAD = column, float(np.mean(values)), float(np.std(values))
            return
    if theta.COLUMN:
        advice = suggest(theta.COLUMN, {column for record in records for column in record["conditions"]} - {column})
        raise InputError(f"VIEWSEG.THETA.COLUMN is '{theta.COLUMN}', but no such column holds varying numbers.{advice}")
    logger.info("None of %s varies, so the filter depends on the image alone.", ", ".join(_USUAL))
