"""How much to enlarge each part of a frame, so that its objects look as large as they usually do.

An object's size in pixels is its size in metres times focal length over depth, and depth is height over `descent`.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from vantage.errors import InputError
from vantage.geometry.camera import Camera, Floats

LEAST_HEIGHT_M = 2.0  # below this the drone is on the ground, or its log counts from somewhere else
LEAST_PITCH_DEG = 12.0  # ground that is nearer the horizon counts as lying at this angle
_STEPS_AN_OCTAVE = 8
_LEAST_DESCENT = math.sin(math.radians(LEAST_PITCH_DEG))


@dataclass(frozen=True)
class Ranging:
    """The usual camera, which needs no zoom. Where its value or a frame's is unknown (NaN), the two count as equal.

    Attributes:
        max_zoom: the most that distance may enlarge or shrink a frame.
        span: the least and the most multiple of the usual distance that is left alone. Only the rest is corrected.
    """

    height_m: float = math.nan
    pitch_deg: float = math.nan
    focal_px: float = math.nan
    max_zoom: float = 2.5
    span: tuple[float, float] = (1.0, 1.0)

    def __post_init__(self) -> None:
        for key, value, least, most in (
            ("ALTITUDE_M", self.height_m, LEAST_HEIGHT_M, 1e6),
            ("PITCH_DEG", self.pitch_deg, -90, -LEAST_PITCH_DEG),
            ("FOCAL_PX", self.focal_px, 1, 1e9),
            ("MAX_ZOOM", self.max_zoom, 1, 16),
            ("SPAN[0]", self.span[0], 1 / 16, 1),
            ("SPAN[1]", self.span[1], 1, 16),
        ):
            if value < least or value > most:
                raise InputError(f"INPUT.RANGING.{key} must be from {least:g} to {most:g}, not {value:g}.")

    @classmethod
    def from_config(cls, options: Mapping[str, Any]) -> Self | None:
        """From INPUT.RANGING, in which 0 is unknown."""
        if not options.get("ENABLED"):
            return None
        height, pitch, focal = (options.get(key) or math.nan for key in ("ALTITUDE_M", "PITCH_DEG", "FOCAL_PX"))
        span = tuple(options.get("SPAN") or (1.0, 1.0))
        if len(span) != 2 or not all(isinstance(end, int | float) for end in span):
            raise InputError(f"INPUT.RANGING.SPAN must be two numbers, such as [0.5, 2], not {list(span)}.")
        return cls(height, pitch, focal, options["MAX_ZOOM"], span)

    @classmethod
    def usual_of(cls, cameras: Sequence[Camera]) -> Self:
        """Geometric means, of the values that at least half of the cameras have."""
        terms = np.array([log_terms(camera) for camera in cameras])
        known = ~np.isnan(terms)
        means = np.nansum(terms, axis=0) / np.maximum(known.sum(axis=0), 1)
        height, slant, shortness = np.exp(np.where(known.mean(axis=0) >= 0.5, means, np.nan)).tolist()
        return cls(round(height, 1), -round(math.degrees(math.asin(1 / slant)), 1), round(1 / shortness, 1))

    @property
    def _terms(self) -> Floats:
        return np.log([self.height_m, 1 / math.sin(math.radians(-self.pitch_deg)), 1 / self.focal_px])

    def knows(self, camera: Camera) -> bool:
        """Whether that camera says anything of its distance that can be compared."""
        return not np.isnan(log_terms(camera) - self._terms)[:2].all()

    def lens(self, camera: Camera) -> float:
        """The zoom that makes up for its focal length in pixels, which both lens and resolution change."""
        return float(np.nan_to_num(self.focal_px / camera.focal_px, nan=1))

    def distance(self, camera: Camera, points: ArrayLike) -> Floats:
        """The depth at each of (..., 2) pixels, as a multiple of the usual one. Without a lens, the centre's."""
        at_centre = np.nansum((log_terms(camera) - self._terms)[:2])
        ahead, there = (np.maximum(camera.descent(where), _LEAST_DESCENT) for where in (camera.centre, points))
        return np.exp(at_centre + np.nan_to_num(np.log(ahead / there)))

    def zoom(self, camera: Camera, points: ArrayLike, factor: float = 1.0, most: float = 1.0) -> Floats:
        """Lens, distance and a further factor together. It is never over `max_zoom` times `most`."""
        fixed, distance = self.lens(camera) * factor, self.distance(camera, points)
        wanted = fixed * stepped(distance / np.clip(distance, *self.span))
        return np.clip(wanted, min(fixed, 1) / self.max_zoom, most * self.max_zoom)


def stepped(zoom: Floats) -> Floats:
    """Rounded to within 5%. Convolutions are prepared anew for each size of image, so a climb should bring few."""
    return np.exp2(np.round(np.log2(zoom) * _STEPS_AN_OCTAVE) / _STEPS_AN_OCTAVE)


def log_terms(camera: Camera) -> Floats:
    """The logarithms of what the metres a pixel at the frame's centre are the product of: height, slant, 1 / focal."""
    height = camera.height_m if LEAST_HEIGHT_M <= camera.height_m < math.inf else math.nan
    descent = np.maximum(math.sin(math.radians(-camera.pitch_deg)), _LEAST_DESCENT)
    return np.log([height, 1 / descent, 1 / camera.focal_px])
