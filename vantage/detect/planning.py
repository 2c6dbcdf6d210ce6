"""Which views of a frame a detector is shown."""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from vantage.detect.spec import ModelSpec
from vantage.geometry.camera import Camera, Floats, Size
from vantage.geometry.ranging import Ranging
from vantage.geometry.telling import band_middles, sights, tell
from vantage.geometry.views import View, scaled_size, tiled_views, whole_view

# The first level is for objects of the usual size. Each further one is coarser, for those that the last cannot hold.
type Plan = tuple[tuple[View, ...], ...]

_BAND_RATIO = 1.6  # between the zooms that a band's first and last rows ask for
_SKY_DEG = 2.0  # above the horizon, for a log's error
_TALL_M, _NEAR_M = 4.0, 20.0  # from a low camera, a near truck rises above the horizon
_ROOM = 4 / 3  # a frame this much longer than a tile is quicker whole
_SHRINK = 3


@dataclass(frozen=True)
class Scaling:
    """How a clip's frames are resized.

    Attributes:
        factor: multiplies what the model and the camera ask for.
        ranging: the camera that needs no zoom, if the frames' cameras count.
        height_offset_m: what the logged heights are too high by.
        is_plain: the model gets each frame whole, as its own tools would give it.
        is_mixed: the frames may be from any distance, so each is run at several scales.
    """

    factor: float = 1.0
    ranging: Ranging | None = None
    height_offset_m: float = 0.0
    trusts_pitch: bool = True
    is_plain: bool = False
    is_mixed: bool = False

    def corrected(self, camera: Camera) -> Camera:
        pitch = camera.pitch_deg if self.trusts_pitch else math.nan
        return replace(camera, height_m=camera.height_m - self.height_offset_m, pitch_deg=pitch)

    def zoom(self, spec: ModelSpec, camera: Camera, points: Floats) -> Floats:
        """At each of (..., 2) pixels, what to multiply the model's usual scale by."""
        if not self.ranging:
            return np.full(points.shape[:-1], self.factor)
        # Distance alone never makes a frame much larger than it or a training frame is.
        most = max(1, self.factor, max(spec.frame_size or camera.size) / max(camera.size))
        most = most if spec.frame_size else max(most, 1 / spec.usual_scale(camera.size))
        return self.ranging.zoom(self.corrected(camera), points, self.factor, most)


def plan_views(spec: ModelSpec, scaling: Scaling, camera: Camera, tiling: bool = True) -> Plan:
    plan = _levels(spec, scaling, camera, tiling)
    if not (spec.is_told and (ranging := scaling.ranging)):
        return plan
    usual, corrected = spec.usual_scale(camera.size) * scaling.factor, scaling.corrected(camera)

    def told(view: View) -> View:
        rows = view.region[1] + band_middles(view.size[1]) / (zoom := view.scales[1])
        seen = sights(ranging, corrected, np.column_stack([np.full_like(rows, camera.size[0] / 2), rows]))
        return replace(view, told=tell(seen, math.log(zoom / usual)).tobytes())

    return tuple(tuple(map(told, level)) for level in plan)


def _levels(spec: ModelSpec, scaling: Scaling, camera: Camera, tiling: bool) -> Plan:
    size = camera.size
    if scaling.is_plain or not tiling:
        scale = spec.own_scale(size) * float(scaling.zoom(spec, camera, camera.centre))
        return ((whole_view(size, min(scale, _fitting(size, spec.view_size)) if spec.is_fixed else scale),),)
    bands = _bands(spec, scaling, camera)
    finest = tuple(view for rows, scale in bands for view in _views(spec, size, scale, rows))
    if not (finest and (len(finest) > 1 if spec.misses_large is None else spec.misses_large)):
        return (finest,)
    usual = math.exp(np.mean([math.log(scale) for _, scale in bands]))
    last = min(_fitting(size, spec.view_size), usual / 2)
    steps = math.ceil(math.log(usual / last, _SHRINK) - 0.3)
    ground = bands[0][0][0], bands[-1][0][1]
    coarser = np.geomspace(usual, last, steps + 1)[1:].tolist()
    return (finest, *(_views(spec, size, scale, ground) for scale in coarser))


def ground_rows(camera: Camera) -> tuple[int, int]:
    """The first row that may hold an object on the ground, and the one after the last."""
    width, height = camera.size
    rows = np.arange(height) + 0.5
    edges = np.stack(np.broadcast_arrays([[0], [width]], rows), axis=-1)
    rise = math.tan(math.radians(_SKY_DEG)) + max(0, _TALL_M - np.nan_to_num(camera.height_m)) / _NEAR_M
    ground = np.flatnonzero(~(camera.descent(edges) < -rise).all(axis=0))
    return (int(ground[0]), int(ground[-1]) + 1) if len(ground) else (0, 0)


def _bands(spec: ModelSpec, scaling: Scaling, camera: Camera) -> list[tuple[tuple[int, int], float]]:
    """Strips of the frame from top to bottom, each with the one scale that suits it."""
    usual, (width, height) = spec.usual_scale(camera.size), camera.size
    if not scaling.ranging or math.isnan(scaling.corrected(camera).pitch_deg + camera.hfov_deg):
        return [((0, height), usual * float(scaling.zoom(spec, camera, camera.centre)))]
    first, last = ground_rows(scaling.corrected(camera))
    if first == last:
        return []
    points = np.column_stack([np.full(last - first, width / 2), np.arange(first, last) + 0.5])
    wanted = np.log(scaling.zoom(spec, camera, points))
    count = max(1, math.ceil(np.ptp(wanted) / math.log(_BAND_RATIO)))
    band = np.digitize(wanted, np.linspace(wanted.min(), wanted.max(), count + 1)[1:-1])
    seams = [0, *(np.flatnonzero(np.diff(band)) + 1).tolist(), len(band)]
    return [
        ((first + low, first + high), usual * math.exp(np.sort(wanted[low:high])[(high - low) // 2]))
        for low, high in itertools.pairwise(seams)
    ]


def _views(spec: ModelSpec, size: Size, scale: float, rows: tuple[int, int]) -> tuple[View, ...]:
    most, scaled = spec.view_size, scaled_size(size, scale)
    is_own = spec.sides and not spec.scale and scale <= 1.001 * spec.own_scale(size)
    if not spec.is_fixed and (is_own or max(scaled) <= _ROOM * max(most)):
        most = scaled
    return tuple(tiled_views(size, scale, most, spec.overlap_px, rows))


def _fitting(size: Size, box: Size) -> float:
    return min(box[0] / size[0], box[1] / size[1])
