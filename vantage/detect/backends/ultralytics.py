"""ONNX files as Ultralytics exports them."""

import ast
import math
import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from vantage.detect.backends.yolo_outputs import Array, Decoder, decode_raw, decode_selected, decode_yolov5
from vantage.detect.detector import Detector, Found
from vantage.detect.spec import CPU_BATCH_PX, GPU_BATCH_PX, ModelSpec
from vantage.errors import InputError
from vantage.geometry.camera import Size
from vantage.geometry.telling import Told
from vantage.models.onnx_model import OnnxModel

_TASKS = ("detect", "segment", "pose", "obb")
_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}
_GREY = 114
_USUAL_SIDE, _USUAL_STRIDE, _FINEST_STRIDE = 640, 32, 8
_LONGEST_SIDE, _LARGEST_BATCH = 8192, 1024


def open_ultralytics(model: OnnxModel, classes: Sequence[str]) -> Detector:
    """`classes` are for a file that names none, or replace its names one for one."""
    if (task := model.metadata.get("task", "detect")) not in _TASKS:
        raise InputError(f"{model.path} is for Ultralytics' task '{task}', which gives no boxes.")
    described = model.metadata.get("head") or model.metadata.get("description", "").partition(" trained on ")[0]
    if re.search("rt-?detr", described, re.IGNORECASE):
        raise InputError(
            f"{model.path} is an RT-DETR export, which takes stretched frames and is not supported. "
            "In Python, give load_detector a function that runs it."
        )
    return UltralyticsDetector(model, classes)


class UltralyticsDetector:
    """Boxes alone: masks and keypoints are dropped, and a rotated box gives the upright one around it."""

    def __init__(self, model: OnnxModel, classes: Sequence[str]) -> None:
        self._model = model
        self._name, (batch, self._channels, height, width) = _image_input(model)
        self._type = _TYPES[model.input_types[self._name]]
        names = _class_names(model, classes)
        usual_height, usual_width = _numbers(model, "imgsz", [_USUAL_SIDE] * 2, _LONGEST_SIDE)
        (stride,) = _numbers(model, "stride", [_USUAL_STRIDE], _LONGEST_SIDE)
        self._size = width or _rounded_up(usual_width, stride), height or _rounded_up(usual_height, stride)
        self._multiples = width or stride, height or stride
        self._least_batch, self._least_area = batch or 1, 0
        full_px = math.prod(self._size)
        self._batch = batch or max(1, (GPU_BATCH_PX if model.is_on_gpu else CPU_BATCH_PX) // full_px)

        # A graph of dynamic size does not state its output's shape, so it is shown one empty frame.
        output = self._run(np.empty((1, 0, 0, 3), np.uint8), self._size)[0]
        self._decode, selects = _decoder(model, output, len(names), self._size)
        if selects:
            # Its top-k fails on an image with fewer anchors than it keeps.
            self._least_area = len(output) * _FINEST_STRIDE**2
            if not batch and not _stated(model, "end2end", False):
                # Suppression in the graph was traced for one batch size, and finds nothing in further images.
                (self._batch,) = _numbers(model, "batch", [1], _LARGEST_BATCH)
        self.spec = ModelSpec(
            names,
            view_size=self._size,
            overlap_px=min(self._size) // 5,
            is_fixed=True,
            antialias=False,
            batch_px=self._batch * full_px,
        )

    def __call__(self, images: NDArray[np.uint8], told: Told | None = None) -> Found:
        size = images.shape[2], images.shape[1]
        padded = _rounded_up(size[0], self._multiples[0]), _rounded_up(size[1], self._multiples[1])
        if math.prod(padded) < self._least_area:
            padded = max(padded[0], self._size[0]), max(padded[1], self._size[1])
        batches = (images[start : start + self._batch] for start in range(0, len(images), self._batch))
        decoded = [self._decode(output) for batch in batches for output in self._run(batch, padded)]
        margins = np.tile(np.subtract(padded, size) // 2, 2)
        found = Found.padded([(corners - margins, scores, labels) for corners, scores, labels in decoded])
        if (label := found.labels.max(initial=0)) >= len(self.spec.classes):
            raise InputError(
                f"{self._model.path} gives class number {label}, but only {len(self.spec.classes)} classes are named. "
                "--model-classes must list them all."
            )
        return found

    def _run(self, images: NDArray[np.uint8], padded: Size) -> Array:
        """Each image is centred on grey. A fixed batch is filled up with empty ones."""
        count, height, width, _ = images.shape
        left, top = (padded[0] - width) // 2, (padded[1] - height) // 2
        batch = np.full((max(count, self._least_batch), self._channels, padded[1], padded[0]), _GREY, np.uint8)
        for planes, image in zip(batch, images if images.size else (), strict=False):
            own = image.transpose(2, 0, 1) if self._channels == 3 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
            planes[:, top : top + height, left : left + width] = own
        output, *_ = self._model({self._name: (batch / np.float32(255)).astype(self._type, copy=False)})
        if not isinstance(output, np.ndarray) or output.ndim != 3 or len(output) != len(batch) or not output.size:
            raise _unknown(self._model, "its first output is not a table of boxes for each image")
        return output[:count].astype(np.float32, copy=False)


def _image_input(model: OnnxModel) -> tuple[str, list[int]]:
    """Its name, and its batch, channels, height and width, with 0 for what is dynamic."""
    for name, stated in model.inputs.items():
        shape = [max(side, 0) if isinstance(side, int) else 0 for side in stated]
        if len(model.inputs) == 1 and len(shape) == 4 and shape[1] in (1, 3) and model.input_types[name] in _TYPES:
            if shape[0] > _LARGEST_BATCH or max(shape[2:]) > _LONGEST_SIDE:
                raise InputError(f"{model.path} takes a batch of shape {stated}, which is too large.")
            return name, shape
    raise _unknown(model, "it does not take just one batch of colour or grey images, as floats with channels first")


def _decoder(model: OnnxModel, output: Array, classes: int, size: Size) -> tuple[Decoder, bool]:
    """What reads such an output, and whether the graph selects its own boxes."""
    rows, columns = output.shape
    task = model.metadata.get("task", "detect")
    has_more, is_rotated = task != "detect", task == "obb"
    cells = np.cumsum([math.ceil(size[0] / step) * math.ceil(size[1] / step) for step in (8, 16, 32, 64)])
    selects = _stated(model, "end2end", False) or _stated(model, "args", {}).get("nms")
    decoder: Decoder
    if not selects and "task" not in model.metadata and rows in 3 * cells[2:]:  # three anchors in each cell
        decoder, boxes, scored = decode_yolov5, output[:, :4], columns - 5
    elif (columns == 6 or (selects and has_more and columns > 6)) and not (output[:, 5] % 1 > 0).any():
        decoder, boxes, scored, selects = partial(decode_selected, is_rotated=is_rotated), output[:, :4], classes, True
    elif not selects and rows > 4 and (columns > rows or columns in cells):
        decoder, boxes = partial(decode_raw, classes=classes, is_rotated=is_rotated), output[:4]
        scored = min(classes, rows - 5) if has_more else rows - 4
    else:
        raise _unknown(model, f"its output for an image has the shape {output.shape}")
    if scored != classes:
        raise InputError(f"{model.path} has scores for {scored} classes, but {classes} are named.")
    if 0 < np.abs(boxes).max() < 2:
        raise _unknown(model, "its boxes are fractions of the image, as RT-DETR's are")
    return decoder, bool(selects)


def _class_names(model: OnnxModel, classes: Sequence[str]) -> list[str]:
    stated = _stated(model, "names", [], (list, dict))
    numbered = {str(key): name for key, name in (stated.items() if isinstance(stated, dict) else enumerate(stated))}
    if numbered.keys() != set(map(str, range(len(numbered)))):
        raise _damaged(model, "names")
    names = [str(numbered[str(label)]) for label in range(len(numbered))]
    if not names and not classes:
        raise InputError(f"{model.path} does not name its classes. List them in order with --model-classes.")
    if names and classes and len(classes) != len(names):
        raise InputError(f"{model.path} has {len(names)} classes, but --model-classes lists {len(classes)}.")
    return list(classes or names)


def _numbers(model: OnnxModel, key: str, default: list[int], most: int) -> list[int]:
    """As many as the default has. One number stands for all."""
    stated = _stated(model, key, default, (int, list, tuple))
    numbers = [stated] * len(default) if isinstance(stated, int) else list(stated)
    if len(numbers) != len(default) or not all(isinstance(one, int) and 0 < one <= most for one in numbers):
        raise _damaged(model, key)
    return numbers


def _stated(model: OnnxModel, key: str, default: Any, kinds: tuple[type, ...] = ()) -> Any:
    """Ultralytics writes each value as Python prints it. It must be of one of those kinds, or of the default's."""
    if key not in model.metadata:
        return default
    try:
        value = ast.literal_eval(model.metadata[key])
    except (MemoryError, RecursionError, SyntaxError, TypeError, ValueError) as error:
        raise _damaged(model, key) from error
    if not isinstance(value, kinds or type(default)):
        raise _damaged(model, key)
    return value


def _rounded_up(length: int, multiple: int) -> int:
    return length + -length % multiple


def _damaged(model: OnnxModel, key: str) -> InputError:
    return InputError(f"{model.path} is damaged: '{key}' in its metadata cannot be read.")


def _unknown(model: OnnxModel, reason: str) -> InputError:
    return InputError(f"{model.path} is neither Vantage's export nor a YOLO detector from Ultralytics: {reason}.")
