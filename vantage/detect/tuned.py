"""The file that says at what scale a model works best. `ndft tune` writes it, or a user does."""

import json
import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from vantage.data.provenance import TrainedOn
from vantage.detect.spec import ModelSpec
from vantage.errors import InputError, suggest
from vantage.files import read_json
from vantage.geometry.camera import Size
from vantage.geometry.ranging import Ranging
from vantage.geometry.views import require_scale

FORMAT_VERSION = 1
_CAMERA = ("altitude_m", "pitch_deg", "focal_px")
_KEYS = ("format_version", "frame_size", "scale", *_CAMERA, "ranging", "tuned_on")


@dataclass(frozen=True)
class Tuned:
    """Frames of `frame_size` from the `usual` camera are resized by `scale`.

    Attributes:
        ranging: whether other frames are resized by their distance.
    """

    frame_size: Size
    scale: float
    usual: Ranging = field(default_factory=Ranging)
    ranging: bool = False
    tuned_on: TrainedOn = field(default_factory=TrainedOn)

    def applied(self, spec: ModelSpec) -> ModelSpec:
        return replace(
            spec,
            frame_size=self.frame_size,
            scale=self.scale,
            ranging=self.usual if self.ranging else None,
            is_tuned=True,
            trained_on=spec.trained_on | self.tuned_on,
        )

    def to_text(self) -> str:
        camera = zip(_CAMERA, (self.usual.height_m, self.usual.pitch_deg, self.usual.focal_px), strict=True)
        values = {"format_version": FORMAT_VERSION, "frame_size": self.frame_size, "scale": self.scale}
        values |= {key: value for key, value in camera if not math.isnan(value)}
        values |= {"ranging": self.ranging, "tuned_on": self.tuned_on.to_json()}
        return "{\n" + ",\n".join(f'  "{key}": {json.dumps(value)}' for key, value in values.items()) + "\n}\n"

    @classmethod
    def read(cls, path: Path) -> Self:
        values: dict[str, Any] = read_json(path)
        try:
            if values.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
                raise InputError(f"it has format version {values['format_version']}. Upgrade Vantage to open it.")
            for key in values.keys() - set(_KEYS):
                raise InputError(f"unknown key '{key}'.{suggest(key, _KEYS)}")
            width, height = map(int, values["frame_size"])
            if min(width, height) < 1:
                raise InputError("frame_size must be a width and a height in pixels.")
            if not isinstance(ranging := values.get("ranging", False), bool):
                raise InputError("ranging must be true or false.")
            altitude, pitch, focal = (float(values.get(key, math.nan)) for key in _CAMERA)
            usual = Ranging(altitude, pitch, focal)
            if ranging and math.isnan(usual.height_m) and math.isnan(usual.pitch_deg):
                raise InputError("ranging needs the usual altitude_m or pitch_deg.")
            require_scale(scale := float(values["scale"]))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except AttributeError, KeyError, TypeError, ValueError, OverflowError:
            raise InputError(f'{path}: expected the likes of {{"frame_size": [1920, 1080], "scale": 0.5}}.') from None
        return cls((width, height), scale, usual, ranging, TrainedOn.from_json(values.get("tuned_on"), path))
