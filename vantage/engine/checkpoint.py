"""Checkpoint files: ours, Detectron2's and timm's. Reading one runs none of its code."""

import codecs
import pickle
from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from detectron2.config import CfgNode
from detectron2.utils.file_io import PathManager
from numpy._core.multiarray import _reconstruct
from torch import Tensor

from vantage.engine.config import plain
from vantage.errors import InputError
from vantage.export.runtime import SUFFIX, OnnxModel
from vantage.files import replacing

FORMAT_VERSION = 1
FINAL = "model_final.pth"
LAST = "model_last.pth"


@dataclass(frozen=True)
class Checkpoint:
    """
    Attributes:
        config: the whole config, with the class names, if Vantage wrote the file.
        trainer: the training state, if a run can resume from the file.
        needs_matching: the names are a bare backbone's, for Detectron2's matching by suffix.
        exported: for an ONNX file, the model, in place of any weights.
    """

    source: str
    weights: dict[str, Tensor]
    config: dict[str, Any] | None = None
    trainer: dict[str, Any] | None = None
    needs_matching: bool = False
    from_caffe2: bool = False
    exported: OnnxModel | None = None


def save_checkpoint(
    path: Path, cfg: CfgNode, weights: dict[str, Tensor], trainer: dict[str, Any] | None = None
) -> None:
    """The weights go under "model", where Detectron2's own checkpointer looks for them."""
    content = {"format_version": FORMAT_VERSION, "config": plain(cfg), "model": weights}
    with replacing(path) as file:
        torch.save(content | ({"trainer": trainer} if trainer else {}), file)


def read_checkpoint(source: str | Path) -> Checkpoint:
    """Read a file, a run folder's newest model, or an address such as `detectron2://...`."""
    path = Path(PathManager.get_local_path(str(source))).expanduser()
    if path.is_dir():
        path = next((path / name for name in (FINAL, LAST) if (path / name).is_file()), path / FINAL)
    if not path.is_file():
        raise InputError(f"There is no model at {path}.")
    if path.suffix.lower() == SUFFIX:
        return Checkpoint(str(path), {}, (model := OnnxModel(path)).config, exported=model)
    try:
        content = _load(path)
        is_caffe2 = path.suffix == ".pkl" and content.get("__author__", "Caffe2") == "Caffe2"
        arrays = next((content[key] for key in ("model", "blobs", "state_dict") if key in content), content)
        weights = {
            name: torch.as_tensor(value)
            for name, value in arrays.items()
            if isinstance(value, Tensor | np.ndarray) and not (is_caffe2 and name.endswith("_momentum"))
        }
        is_newer = content.get("format_version", FORMAT_VERSION) > FORMAT_VERSION
    except Exception as error:  # a damaged pickle can raise anything
        raise InputError(
            f"{path} is not a checkpoint, is damaged, or holds more than tensors and plain values "
            f"({type(error).__name__})."
        ) from error
    if is_newer:
        raise InputError(f"{path} has format version {content['format_version']}. Upgrade Vantage to open it.")
    if "format_version" in content:
        return Checkpoint(str(path), weights, content["config"], content.get("trainer"))
    needs_matching = is_caffe2 or bool(content.get("matching_heuristics"))
    return Checkpoint(str(path), weights, needs_matching=needs_matching, from_caffe2=is_caffe2)


def _load(path: Path) -> Any:
    if path.suffix == ".safetensors":
        return safetensors.torch.load_file(path)
    if path.suffix == ".pkl":
        with path.open("rb") as file:
            return _ArrayUnpickler(file, encoding="latin1").load()
    return torch.load(path, map_location="cpu", weights_only=True)


class _ArrayUnpickler(pickle.Unpickler):
    """Detectron2's `.pkl` files are dicts of NumPy arrays. Nothing else may be built."""

    def find_class(self, module: str, name: str) -> Any:
        allowed = {
            ("numpy.core.multiarray", "_reconstruct"): _reconstruct,
            ("numpy.core.numeric", "_frombuffer"): np._core.numeric._frombuffer,  # type: ignore[attr-defined]
            ("numpy", "ndarray"): np.ndarray,
            ("numpy", "dtype"): np.dtype,
            ("collections", "OrderedDict"): OrderedDict,
            ("_codecs", "encode"): codecs.encode,
        }
        if found := allowed.get((module.replace("numpy._core", "numpy.core"), name)):
            return found
        raise pickle.UnpicklingError(f"{module}.{name} is not allowed")
