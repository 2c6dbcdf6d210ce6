"""Numbers that describe a frame well enough to guess its conditions from a few examples."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vantage.data.dataset import Record, labelled_size
from vantage.errors import InputError
from vantage.media.images import read_image
from vantage.terminal import track

_SIDE = 160


def describe(records: Sequence[Record], classes: int, backbone: str | None) -> list[NDArray[np.float64]]:
    """Blocks of (frames, features), NaN where unknown: the boxes' geometry, the tones, and a network's embedding."""
    embed = _Embedder(backbone) if backbone else None
    blocks = []
    for record in track(records, "image", len(records)):
        image = Image.fromarray(read_image(record["file_name"], labelled_size(record)))
        small = np.asarray(image.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, reducing_gap=2), np.float32) / 255
        blocks.append([_geometry(record, classes, image.size), _tones(small), *([embed(small)] if embed else [])])
    return [np.array(block, dtype=np.float64) for block in zip(*blocks, strict=True)]


def _geometry(record: Record, classes: int, size: tuple[int, int]) -> list[float]:
    """Objects shrink with altitude; seen from the side they stand upright, and grow towards the frame's bottom."""
    rows = np.array([[box["category_id"], *box["bbox"]] for box in record["annotations"]]).reshape(-1, 5)
    label, _, top, width, height = rows[(rows[:, 3:] > 0).all(axis=1)].T
    scale, upright, level = np.log(width * height / size[0] ** 2) / 2, np.log(height / width), top / size[1]
    features = []
    for chosen in (label == one for one in range(classes)):
        features += [np.median(scale[chosen]), np.median(upright[chosen])] if chosen.any() else [np.nan, np.nan]
        if chosen.any():
            scale[chosen] -= scale[chosen].mean()
            level[chosen] -= level[chosen].mean()
    return [*features, float(scale @ level / (level @ level + 0.05))]


def _tones(small: NDArray[np.floating]) -> list[float]:
    """Brightness, colour and detail, in the top, middle and bottom of the frame."""
    grey = small.mean(axis=2)
    features = np.percentile(grey, (5, 50, 95)).tolist()
    for colour, band in zip(np.array_split(small, 3), np.array_split(grey, 3), strict=True):
        features += [*colour.mean(axis=(0, 1)), band.std(), *(np.abs(np.diff(band, axis=a)).mean() for a in (0, 1))]
    return list(features)


class _Embedder:
    def __init__(self, name: str) -> None:
        import timm

        try:
            self.model = timm.create_model(name, pretrained=True, num_classes=0).eval()
        except Exception as error:  # the hub client raises many kinds
            raise InputError(
                f"Could not get the weights of {name} ({type(error).__name__}). `--backbone none` needs no download."
            ) from error
        settings = timm.data.resolve_model_data_config(self.model)
        self.mean, self.std = np.float32(settings["mean"]), np.float32(settings["std"])

    def __call__(self, small: NDArray[np.floating]) -> NDArray[np.float32]:
        import torch

        with torch.no_grad():
            return np.asarray(self.model(torch.from_numpy((small - self.mean) / self.std).permute(2, 0, 1)[None])[0])
