"""One picture of the town, with its labels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vantage.geometry import Camera
from vantage.synthetic.actors import MODELS_PER_CLASS
from vantage.synthetic.lighting import Light, shade
from vantage.synthetic.town import Town
from vantage.synthetic.traffic import Actors
from vantage.synthetic.visibility import Sight, look

_LEAST_SIDE_PX = 6
_LEAST_SHARE = 0.5
_LEAST_CONTRAST = 0.2


@dataclass(frozen=True)
class Box:
    """An object that shows in at least one pixel. The box holds its hidden parts too, up to the frame's edge.

    Attributes:
        label: an index of OBJECT_CLASSES.
        ignored: it is too small, too hidden or too deep in fog to be asked for.
        place: the metres east and north of its middle.
        speed: in metres a second.
    """

    track_id: int
    label: int
    xywh: list[float]
    ignored: bool
    place: list[float]
    speed: float


@dataclass(frozen=True)
class Rendering:
    """
    Attributes:
        image: (H, W, 3) RGB.
        labels: (H, W), each a `Label`.
        depth: (H, W), in metres along the camera's axis.
    """

    image: NDArray[np.uint8]
    labels: NDArray[np.uint8]
    depth: NDArray[np.float32]
    boxes: list[Box]


def render_frame(town: Town, actors: Actors, camera: Camera, light: Light, rng: np.random.Generator) -> Rendering:
    view, shape = look(town, actors, camera), camera.size[::-1]
    labels, depth = view.hits.labels.reshape(shape), view.hits.depth.reshape(shape)
    return Rendering(shade(town, view, light, rng), labels, depth, _boxes(town, view, light))


def _boxes(town: Town, view: Sight, light: Light) -> list[Box]:
    boxes, rotations = [], view.actors.rotations()
    for row in np.flatnonzero(view.shown):
        model = int(view.actors.models[row])
        places, depths = view.camera.project(town.models.outlines[model] @ rotations[row] + view.actors.positions[row])
        whole = np.array([places.min(axis=0), places.max(axis=0)])
        low, high = whole.clip(0, view.camera.size)
        share = np.prod((high - low) / (whole[1] - whole[0])) * view.shown[row] / view.covered[row]
        contrast = np.exp(-depths.mean() / light.haze_m)
        ignored = np.prod(high - low) < _LEAST_SIDE_PX**2 or share < _LEAST_SHARE or contrast < _LEAST_CONTRAST
        xywh = np.round([*low, *(high - low)], 2).tolist()
        truth = view.actors.positions[row, :2].tolist(), float(view.actors.speeds[row])
        boxes.append(Box(int(view.actors.ids[row]) + 1, model // MODELS_PER_CLASS, xywh, bool(ignored), *truth))
    return boxes
