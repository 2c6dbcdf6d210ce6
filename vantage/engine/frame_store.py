"""Decoded training frames, from which square windows are cut: in memory, or on the GPU."""

import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import ClassVar, Self
from weakref import WeakValueDictionary

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from vantage.data.dataset import Record, labelled_size
from vantage.media.images import Pixels, UnreadableImageError, read_image, resize

LEVELS = 4  # of each frame; each has half the side of the one before
_GPU_SHARE = 0.25  # of its free memory
_MARGIN = 2**15  # bytes at each end, more than a window's row


class FrameStore:
    """Keeps what it has decoded until `budget` bytes are used, and decodes the rest whenever it is needed.

    Args:
        sizes: (frames, 2) the width and height that each is kept at.

    Attributes:
        sizes: (frames, LEVELS, 2).
    """

    def __init__(self, records: Sequence[Record], sizes: NDArray[np.int64], budget: float) -> None:
        self.files = [(record["file_name"], labelled_size(record)) for record in records]
        self.sizes = np.maximum(sizes[:, None] >> np.arange(LEVELS)[:, None], 1)
        self._room, self._kept = budget, dict[tuple[int, int], Pixels]()

    def window(self, frame: int, level: int, corner: Sequence[int], side: int) -> Pixels:
        """(side, side, 3) from that left and top. What lies outside the frame is black."""
        (left, top), image = corner, self._level(frame, level)
        part = image[max(top, 0) : max(top + side, 0), max(left, 0) : max(left + side, 0)]
        rgb = cv2.cvtColor(part, cv2.COLOR_GRAY2RGB) if part.ndim == 2 else part
        window = np.zeros((side, side, 3), np.uint8)
        window[max(-top, 0) :, max(-left, 0) :][: part.shape[0], : part.shape[1]] = rgb
        return window

    def decode(self, frame: int, levels: int = LEVELS) -> list[Pixels]:
        sizes = self.sizes[frame, :levels].tolist()
        image = read_image(*self.files[frame])
        return list(itertools.accumulate(sizes, lambda larger, size: resize(larger, *size), initial=image))[1:]

    def _level(self, frame: int, level: int) -> Pixels:
        if (image := self._kept.get((frame, level))) is None:
            image = self.decode(frame, level + 1)[-1]
            if image.nbytes <= self._room:
                red, green, blue = cv2.split(image)
                if np.array_equal(red, green) and np.array_equal(red, blue):  # as thermal frames are
                    image = np.asarray(red, np.uint8)
                self._room -= image.nbytes
                self._kept[frame, level] = image
        return image


class DeviceFrames:
    """Every level of every frame of a store, end to end in one tensor."""

    _shared: ClassVar[WeakValueDictionary[object, Self]] = WeakValueDictionary()

    def __init__(self, store: FrameStore, device: torch.device, threads: int) -> None:
        self._widths, lengths = store.sizes[..., 0], 3 * store.sizes.prod(axis=2)
        self._starts = (np.cumsum(lengths) - lengths.ravel()).reshape(lengths.shape) + _MARGIN
        self._bytes = torch.zeros(int(lengths.sum()) + 2 * _MARGIN, dtype=torch.uint8, device=device)

        def load(frame: int) -> None:
            levels = torch.from_numpy(np.concatenate(store.decode(frame), axis=None))
            self._bytes[self._starts[frame, 0] :][: len(levels)] = levels

        self._bytes[0].item()  # wait for the zeros, since the threads write through another stream
        with ThreadPoolExecutor(max(threads, 1)) as pool:
            list(pool.map(load, range(len(lengths))))

    @classmethod
    def if_possible(cls, store: FrameStore, device: torch.device, threads: int) -> Self | None:
        """If the frames fit and all can be read. Runs of one process on the same frames share them."""
        if (key := (device, *store.files, store.sizes.tobytes())) in cls._shared:
            return cls._shared[key]
        if 3 * store.sizes.prod(axis=2).sum() > _GPU_SHARE * torch.cuda.mem_get_info(device)[0]:
            return None
        try:
            cls._shared[key] = frames = cls(store, device, threads)
        except UnreadableImageError:  # it is named when its turn comes
            return None
        return frames

    def places(
        self, frames: NDArray[np.intp], levels: NDArray[np.intp], corners: NDArray[np.int64], side: int
    ) -> NDArray[np.int64]:
        """(N, side) where each row of each window starts."""
        pixels = (corners[:, 1:] + np.arange(side)) * self._widths[frames, levels, None] + corners[:, :1]
        return (self._starts[frames, levels, None] + 3 * pixels).clip(0, len(self._bytes) - 3 * side)

    def windows(self, places: Tensor) -> Tensor:
        """(N, side, side, 3). What lies outside a frame is arbitrary."""
        return self._bytes.unfold(0, 3 * places.shape[1], 1)[places].unflatten(2, (-1, 3))
