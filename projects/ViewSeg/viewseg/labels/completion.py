"""Self-training's labels: what flow has carried, completed by the model, and both held to the parallax.

A model that knows only the street takes a flat roof for a road, and a lawn for a treetop. As the camera
rises, roads and lawns move with the ground plane and roofs and trees do not. Which classes keep to
the plane is counted from the labels as they go by, so no class is named here.
"""

import numpy as np
from numpy.typing import NDArray

from viewseg.labels.belief import Belief
from viewseg.labels.flow import ADRIFT, OFF_PLANE, ON_PLANE, UNSEEN, Motion

_USUAL = 0.2  # a class that is on, or off, the plane this often is not doubted there
_PRIOR_PIXELS = 200


class Completion:
    """
    Args:
        trust: the model's share of a pixel that flow has labelled.
        parallax: whether to use it.
    """

    def __init__(self, classes: int, trust: float, parallax: bool) -> None:
        self._trust, self._parallax = trust, parallax
        self._pixels = np.full((classes, UNSEEN + 1), float(_PRIOR_PIXELS))

    def __call__(self, carried: Belief, motion: Motion, probabilities: NDArray[np.float32]) -> Belief:
        """`probabilities` are the model's (classes, H, W)."""
        if self._parallax:  # the model is surer than it has reason to be about what stands high
            softened = np.sqrt(probabilities[:, is_high := motion.relief == OFF_PLANE] + 1e-6)
            probabilities[:, is_high] = softened / softened.sum(axis=0)
        kept = {label: share * np.float32(1 - self._trust) for label, share in carried.shares.items()}
        shares = probabilities * np.clip(255 - sum(kept.values(), np.zeros(carried.shape, np.float32)), 0, 255)
        for label, share in kept.items():
            shares[label] += share
            self._pixels[label] += np.bincount(
                motion.relief[::4, ::4].ravel(), share[::4, ::4].ravel() / 255, UNSEEN + 1
            )
        if self._parallax:
            weights, vetoes = (table.take(motion.relief, axis=1) for table in self._tables())
            shares *= weights
            shares *= vetoes * (255 / np.maximum(shares.sum(axis=0), 1e-9))
        return Belief(carried.shape, dict(enumerate(shares.round().astype(np.uint8))))

    def _tables(self) -> NDArray[np.float32]:
        """Both (classes, reliefs): weights, which hand a pixel to another class, and vetoes, which unlabel it."""
        on, off = self._pixels[:, ON_PLANE], self._pixels[:, OFF_PLANE] + self._pixels[:, ADRIFT]
        fits_on, fits_off = (np.array([on, off]) / self._pixels[:, :UNSEEN].sum(axis=1) / _USUAL).clip(max=1) ** 3
        weights, vetoes = tables = np.ones((2, *self._pixels.shape), np.float32)
        weights[:, ON_PLANE], weights[:, OFF_PLANE] = fits_on, fits_off * off / off.max()
        vetoes[:, ADRIFT] = fits_off
        vetoes[:, UNSEEN] = 0  # what has just come into view waits for the next frame, which can test it
        return tables
