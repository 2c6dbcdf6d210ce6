"""Labels as shares, which can move by a fraction of a pixel where a label map would round at every step."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from vantage.masks.pictures import UNLABELLED, Mask
from viewseg.labels.flow import Motion, sample

_SURE = 0.7


@dataclass(frozen=True)
class Belief:
    """For each class that is there, its share of each pixel, out of 255. What the shares leave is unknown."""

    shape: tuple[int, ...]
    shares: dict[int, NDArray[np.uint8]]

    @classmethod
    def from_mask(cls, mask: Mask) -> Self:
        present = np.flatnonzero(np.bincount(mask.ravel())[:UNLABELLED]).tolist()
        return cls(mask.shape, {label: (mask == label) * np.uint8(255) for label in present})

    def to_mask(self, size: tuple[int, int] | None = None, sure: float = _SURE) -> Mask:
        """Pixels that no class is sure of are unlabelled. `size` is a width and a height."""
        mask = np.full(size[::-1] if size else self.shape, UNLABELLED, np.uint8)
        for label, share in self.shares.items():
            np.copyto(mask, label, where=cv2.resize(share, mask.shape[::-1]) > sure * 255)
        return mask

    def carried(self, motion: Motion) -> Self:
        """Where the flow is in doubt, a class stays only if it lies at both ends of the doubt, as inside a road."""
        kept, shares = ~motion.lost, {}
        places, nearer, further = motion.places, motion.places - motion.doubt, motion.places + motion.doubt
        for label, share in self.shares.items():
            moved = np.minimum(sample(share, places), np.minimum(sample(share, nearer), sample(share, further))) * kept
            if moved.any():
                shares[label] = moved
        return type(self)(kept.shape, shares)
