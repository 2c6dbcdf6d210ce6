"""A record's image and mask, as they are stored or at the model's scale."""

import cv2
import numpy as np

from vantage.data.dataset import MASK, Record
from vantage.errors import InputError
from vantage.masks.pictures import Mask
from vantage.media.images import Pixels, read_image, rescale


def read_frame(record: Record, scale: float = 1.0) -> Pixels:
    return rescale(read_image(record["file_name"]), scale)


def read_labelled(record: Record, scale: float = 1.0) -> tuple[Pixels, Mask]:
    """A mask may be the image's in smaller or larger, as a model's often is, but not of another shape."""
    image = read_frame(record, scale)
    return image, fit_mask(record["mask_code"].read(record[MASK]), image.shape[:2], record[MASK])


def fit_mask(mask: Mask, shape: tuple[int, ...], name: object) -> Mask:
    if mask.shape == shape:
        return mask
    if abs(mask.shape[1] * shape[0] / (mask.shape[0] * shape[1]) - 1) > 0.02:
        raise InputError(f"{name} is {mask.shape[1]}x{mask.shape[0]}, which is not the shape of its image.")
    return np.asarray(cv2.resize(mask, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT), np.uint8)
