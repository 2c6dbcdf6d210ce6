"""Label maps as PNG files whose values are class indices, and which show in colour."""

import colorsys
import json
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, PngImagePlugin

from vantage.media.images import Pixels

UNLABELLED = 255
_CLASSES_KEY = "vantage_classes"

type Mask = NDArray[np.uint8]

# Cityscapes' colours, which people who label streets know.
_USUAL = {
    "4682b4": ("sky",),
    "464646": ("building",),
    "804080": ("road",),
    "f423e8": ("pavement", "sidewalk"),
    "98fb98": ("terrain", "grass"),
    "6b8e23": ("tree", "vegetation"),
    "faaa1e": ("pole",),
    "be9999": ("fence",),
    "00008e": ("vehicle", "car"),
    "dc143c": ("person", "pedestrian"),
}


def palette(classes: Sequence[str]) -> NDArray[np.uint8]:
    """(256, 3): a colour for each value of a mask. Those that are no class are black."""
    table, unused = np.zeros((256, 3), np.uint8), dict(_USUAL)
    for index, name in enumerate(classes):
        if usual := next((colour for colour, names in unused.items() if name.casefold() in names), None):
            table[index] = list(bytes.fromhex(usual))
            del unused[usual]
        else:
            table[index] = np.multiply(colorsys.hsv_to_rgb(index * 0.618 % 1, 0.9 - index % 3 * 0.2, 0.95), 255)
    return table


def overlay(image: Pixels, mask: Mask, classes: Sequence[str]) -> Pixels:
    colours = cv2.applyColorMap(mask, palette(classes)[:, None])
    return np.asarray(cv2.addWeighted(image, 0.5, colours, 0.5, 0), np.uint8)


def write_mask(path: Path, mask: Mask, classes: Sequence[str]) -> None:
    """The file names its classes, if they are known, so that no list in another order can misread it."""
    image, text = Image.fromarray(mask), PngImagePlugin.PngInfo()
    if classes:
        image.putpalette(palette(classes).tobytes())
        text.add_text(_CLASSES_KEY, json.dumps(list(classes)))
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, compress_level=1, pnginfo=text)


def stated_classes(image: Image.Image) -> list[str]:
    """Those that `write_mask` named, unless an editor has since turned the indices into colours."""
    return [str(name) for name in json.loads(image.info.get(_CLASSES_KEY, "[]"))] if image.mode == "P" else []
