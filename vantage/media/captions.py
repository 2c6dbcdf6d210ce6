"""Text on a frame, quickly enough for video."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from vantage.media.images import Pixels

type Colour = tuple[int, int, int]


def text_size(image: Pixels) -> int:
    return max(11, min(image.shape[:2]) // 70)


@lru_cache(maxsize=1024)
def tag(text: str, colour: Colour, size: int) -> Pixels:
    """A patch of that colour, with the text in black or white."""
    font = _font(size)
    patch = Image.new("RGB", (round(font.getlength(text)) + 4, round(1.25 * size)), colour)
    ImageDraw.Draw(patch).text((2, 0), text, "black" if np.dot(colour, (0.3, 0.6, 0.1)) > 110 else "white", font)
    return np.asarray(patch)


def paste(image: Pixels, patch: Pixels, left: int, top: int) -> None:
    place = image[top : top + patch.shape[0], left : left + patch.shape[1]]
    place[:] = patch[: place.shape[0], : place.shape[1]]


def add_legend(image: Pixels, entries: Iterable[tuple[str, Colour]]) -> None:
    size = text_size(image)
    for row, (text, colour) in enumerate(entries):
        paste(image, tag(text, colour, size), 4, 4 + row * round(1.4 * size))


@lru_cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(matplotlib.get_data_path()) / "fonts/ttf/DejaVuSans.ttf", size)
