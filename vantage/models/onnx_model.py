"""Run an ONNX file with ONNX Runtime."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from vantage.errors import InputError
from vantage.media.images import Pixels

FORMAT_VERSION = 1
SUFFIX = ".onnx"
_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


@dataclass(frozen=True)
class Preprocessing:
    """From an RGB image at the model's scale to the graph's input. `mean` and `std` are in the `channels`' order."""

    channels: str
    mean: Sequence[float]
    std: Sequence[float]
    pad_to_multiple_of: int

    def __call__(self, image: Pixels) -> NDArray[np.float32]:
        height, width, multiple = *image.shape[:2], self.pad_to_multiple_of
        batch = np.zeros((1, 3, height + -height % multiple, width + -width % multiple), np.float32)
        for channel, plane in enumerate(batch[0, :, :height, :width]):
            plane[:] = image[..., "RGB".index(self.channels[channel])]
            plane -= self.mean[channel]
            plane /= self.std[channel]
        return batch


class OnnxModel:
    """
    Attributes:
        config: the model's, if Vantage exported it.
    """

    def __init__(self, path: Path, providers: Sequence[Any] = (_CPU,)) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 4, _threads()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the decoder needs the cores too
        self.path = path
        try:
            self._session = onnxruntime.InferenceSession(path, options, providers=providers)
            self.metadata: Mapping[str, str] = self._session.get_modelmeta().custom_metadata_map
            version = int(self.metadata.get("vantage_format_version", 0))
            self.config: dict[str, Any] | None = json.loads(self.metadata["config"]) if version else None
            self.trained_on = json.loads(self.metadata.get("trained_on", "null"))
        except Exception as error:  # the runtime's errors have no common class
            raise InputError(f"{path} is not an ONNX model, or is damaged ({type(error).__name__}).") from error
        if version > FORMAT_VERSION:
            raise InputError(f"{path} has format version {version}. Upgrade Vantage to open it.")
        self.inputs: dict[str, list[Any]] = {one.name: one.shape for one in self._session.get_inputs()}

    def on(self, device: str) -> "OnnxModel":
        """The model on `cpu`, `cuda` or `cuda:N`. `auto` is the GPU if ONNX Runtime can use one."""
        import onnxruntime

        kind, _, index = device.partition(":")
        can_use_gpu = _CUDA in onnxruntime.get_available_providers()
        if kind == "cpu" or (kind == "auto" and not can_use_gpu):
            return self
        if kind in ("auto", "cuda") and can_use_gpu:
            model = OnnxModel(self.path, [(_CUDA, {"device_id": int(index or 0)}), _CPU])
            if kind == "auto" or _CUDA in model._session.get_providers():  # it falls back to the CPU by itself
                return model
        raise InputError(
            f"The device is '{device}', but this ONNX Runtime cannot run {self.path} there. "
            "Use cpu, or install ONNX Runtime's GPU build."
        )

    @property
    def preprocessing(self) -> Preprocessing:
        stated = json.loads(self.metadata["preprocessing"])
        return Preprocessing(stated["channels"], stated["mean"], stated["std"], stated["pad_to_multiple_of"])

    def __call__(self, inputs: Mapping[str, NDArray[Any]]) -> list[NDArray[Any]]:
        """Inputs that the graph has no use for are left out."""
        try:
            return self._session.run(None, {name: inputs[name] for name in self.inputs})
        except Exception as error:
            raise InputError(f"{self.path} could not be run: {error}") from error


def _threads() -> int:
    """ONNX Runtime would take every core of the machine, whatever this process is limited to."""
    stated = os.environ.get("OMP_NUM_THREADS", "")
    return int(stated) if stated.isdecimal() else cv2.getNumberOfCPUs()
