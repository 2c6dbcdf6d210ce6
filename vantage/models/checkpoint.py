"""Checkpoint files: ours, Detectron2's and timm's. Reading one runs none of its code."""

import io
import pickle
import pickletools
import zipfile
from collections import OrderedDict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from detectron2.config import CfgNode
from detectron2.utils.file_io import PathManager
from torch import Tensor

from vantage.data.provenance import TrainedOn
from vantage.errors import InputError
from vantage.limits import MODEL_BYTES, require_modest, require_size
from vantage.models.config import plain
from vantage.models.onnx_model import SUFFIX, OnnxModel

FORMAT_VERSION = 1
FINAL = "model_final.pth"
LAST = "model_last.pth"
BEST = "model_best.pth"


@dataclass(frozen=True)
class Checkpoint:
    """
    Attributes:
        config: the whole config, with the class names, if Vantage wrote the file.
        trainer: the training state, if a run can resume from the file.
        needs_matching: the names are a bare backbone's, for Detectron2's matching by suffix.
        exported: for an ONNX file, the model, in place of any weights.
        best: for a run's best model, its `step`, and its `score` by `metric` on `dataset`.
    """

    source: str
    weights: dict[str, Tensor]
    config: dict[str, Any] | None = None
    trainer: dict[str, Any] | None = None
    needs_matching: bool = False
    from_caffe2: bool = False
    exported: OnnxModel | None = None
    best: dict[str, Any] | None = None
    trained_on: TrainedOn = field(default_factory=TrainedOn)

    def __post_init__(self) -> None:
        if not all(isinstance(part, dict | None) for part in (self.config, self.trainer, self.best)):
            raise InputError(f"{self.source} is damaged: it does not hold what its format version promises.")
        require_modest(self.config, self.source)


def save_checkpoint(path: Path, cfg: CfgNode, weights: dict[str, Tensor], trained_on: TrainedOn, **extras: Any) -> None:
    """The weights go under "model", where Detectron2's own checkpointer looks for them.

    Args:
        extras: `trainer` or `best`, as in `Checkpoint`.
    """
    content = {"format_version": FORMAT_VERSION, "config": plain(cfg), "model": weights}
    content |= {"trained_on": trained_on.to_json(), **extras}
    torch.save(content, held := io.BytesIO())  # its own writer reports a full disk as a failed assertion
    try:
        path.write_bytes(held.getbuffer())
    except OSError as error:
        error.filename = str(path)
        raise


def read_checkpoint(source: str | Path) -> Checkpoint:
    """Read a file, a run folder's newest model, or an address such as `detectron2://...`."""
    if "://" in str(source) and ".." in str(source).split("/"):  # the cache would follow it out of its folder
        raise InputError(f"The address {source} must not contain '..'.")
    path = Path(PathManager.get_local_path(str(source))).expanduser()
    if path.is_dir():
        path = next((path / name for name in (FINAL, LAST) if (path / name).is_file()), path / FINAL)
    if not path.is_file():
        raise InputError(f"There is no model at {path}.")
    require_size(path, MODEL_BYTES)
    if path.suffix.lower() == SUFFIX:
        model = OnnxModel(path)
        return Checkpoint(
            str(path), {}, model.config, exported=model, trained_on=TrainedOn.from_json(model.trained_on, path)
        )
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
    except InputError:
        raise
    except Exception as error:  # a damaged pickle can raise anything
        raise InputError(
            f"{path} is not a checkpoint, is damaged, or holds more than tensors and plain values "
            f"({type(error).__name__})."
        ) from error
    if is_newer:
        raise InputError(f"{path} has format version {content['format_version']}. Upgrade Vantage to open it.")
    if "format_version" in content:
        extras = {"best": content.get("best"), "trained_on": TrainedOn.from_json(content.get("trained_on"), path)}
        return Checkpoint(str(path), weights, content.get("config", ()), content.get("trainer"), **extras)
    needs_matching = is_caffe2 or bool(content.get("matching_heuristics"))
    return Checkpoint(str(path), weights, needs_matching=needs_matching, from_caffe2=is_caffe2)


def _load(path: Path) -> Any:
    if path.suffix == ".safetensors":
        return safetensors.torch.load_file(path)
    if path.suffix == ".pkl":
        data = path.read_bytes()
        # Left to itself, pickle sets aside memory for whatever length or memo index a damaged file states.
        if any("PUT" in code.name and int(value or 0) > len(data) for code, value, _ in pickletools.genops(data)):
            raise pickle.UnpicklingError("a memo index is out of range")
        return _ArrayUnpickler(io.BytesIO(data), encoding="latin1").load()
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > 10 * path.stat().st_size + 10**8:
                raise InputError(f"{path} unpacks to over ten times its size, which no checkpoint does.")
    return torch.load(path, map_location="cpu", weights_only=True)


class _ArrayUnpickler(pickle.Unpickler):
    """Detectron2's `.pkl` files are dicts of NumPy arrays. Nothing else may be built."""

    def find_class(self, module: str, name: str) -> Any:
        allowed = {
            ("numpy.core.multiarray", "_reconstruct"): lambda *_: np.empty(0),  # its state follows
            ("numpy.core.numeric", "_frombuffer"): np._core.numeric._frombuffer,  # type: ignore[attr-defined]
            ("numpy", "ndarray"): "only named",  # called, it would make objects from raw bytes
            ("numpy", "dtype"): _number_type,
            ("collections", "OrderedDict"): OrderedDict,
            ("_codecs", "encode"): lambda text, _: text.encode("latin1"),
        }
        if found := allowed.get((module.replace("numpy._core", "numpy.core"), name)):
            return found
        raise pickle.UnpicklingError(f"{module}.{name} is not allowed")


def _number_type(name: str, *_: object) -> np.dtype[Any]:
    if (dtype := np.dtype(name, copy=True)).kind not in "biuf":
        raise pickle.UnpicklingError(f"arrays of {dtype} are not allowed")
    return dtype
