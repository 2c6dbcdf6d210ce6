"""Which frames are most worth labelling."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from vantage.geometry import Camera
from vantage.media.images import Pixels, resize

_THUMBNAIL = (12, 9)
# Frames that differ by one of these are as unlike as two unrelated pictures.
_HEIGHT_RATIO, _PITCH_DEG = 1.5, 25.0


@dataclass(frozen=True)
class Candidate:
    """
    Attributes:
        pose: its height, pitch and light, in those units. NaN is unknown.
        look: its picture, as a unit vector.
        doubt: about how many of the model's boxes in it could go either way.
    """

    pose: NDArray[np.float64]
    look: NDArray[np.float64]
    doubt: float = 0.0

    @classmethod
    def of(cls, image: Pixels, conditions: Mapping[str, Any], scores: NDArray[np.floating] | None = None) -> Self:
        camera, light = Camera.of(conditions, (1, 1)), conditions.get("light")
        height = math.log(camera.height_m, _HEIGHT_RATIO) if camera.height_m > 1 else math.nan
        pose = np.array([height, camera.pitch_deg / _PITCH_DEG, math.nan if light is None else light == "night"])
        look = resize(image, *_THUMBNAIL).ravel().astype(float)
        look -= look.mean()
        doubt = 0.0 if scores is None else float(np.square(4 * scores * (1 - scores)).sum())
        return cls(pose, look / (np.linalg.norm(look) + 1e-6), doubt)


def choose_frames(candidates: Sequence[Candidate], count: int, labelled: Sequence[Candidate] = ()) -> list[int]:
    """In turn, the one that is most doubtful and least like any that is labelled or chosen. Returns their places."""
    poses, looks = (np.array([getattr(one, name) for one in candidates]) for name in ("pose", "look"))
    worth = np.sqrt([one.doubt + 1 for one in candidates])

    def unlike(one: Candidate) -> NDArray[np.float64]:
        return np.sqrt(np.nansum((poses - one.pose) ** 2, axis=1) + np.maximum(1 - looks @ one.look, 0))

    nearest, chosen = np.full(len(candidates), 10.0), []
    for one in labelled:
        nearest = np.minimum(nearest, unlike(one))
    for _ in range(min(count, len(candidates))):
        chosen.append(best := int((worth * nearest).argmax()))
        nearest = np.minimum(nearest, unlike(candidates[best]))
        nearest[best] = -1
    return sorted(chosen)
