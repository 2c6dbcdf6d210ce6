"""Frames that can be read on demand, for a look at a clip before it is run."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from vantage.geometry.camera import Camera, Size
from vantage.media.images import Pixels, image_size, read_image


@dataclass(frozen=True)
class Sample:
    """`name` is its file's path, if it has one to itself."""

    camera: Camera
    read: Callable[[], Pixels]
    name: str = ""

    @classmethod
    def of_file(cls, path: str | Path, conditions: Mapping[str, Any], labelled_size: Size | None = None) -> Self:
        camera = Camera.of(conditions, labelled_size or image_size(path))
        return cls(camera, partial(read_image, path, labelled_size), str(path))

    @classmethod
    def of_image(cls, image: Pixels, conditions: Mapping[str, Any], name: str = "") -> Self:
        return cls(Camera.of(conditions, (image.shape[1], image.shape[0])), lambda: image, name)


def gathered[T](frames: Iterable[tuple[T, Pixels]], pixels: int) -> Iterator[list[tuple[T, Pixels]]]:
    """In runs that each just reach that many pixels."""
    batch, total = [], 0
    for frame in frames:
        batch.append(frame)
        if (total := total + frame[1].size // 3) >= pixels:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def spread[T](items: Sequence[T]) -> Iterator[T]:
    """All the items, in an order whose every beginning is spread over them: the middle, the quarters, and so on."""
    places = (
        len(items) * odd // 2**level for level in range(1, len(items).bit_length() + 2) for odd in _halving(level)
    )
    return (items[place] for place in dict.fromkeys(itertools.chain(places, range(len(items)))))


def _halving(level: int) -> Iterator[int]:
    """The odd numbers below 2**level, each far from the last."""
    return (int(f"{number:0{level}b}"[::-1], 2) for number in range(2 ** (level - 1), 2**level))
