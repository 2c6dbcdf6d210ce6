"""Run an ONNX file with ONNX Runtime."""

import io
import json
import logging
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from vantage.errors import InputError
from vantage.media.images import Pixels

logger = logging.getLogger(__name__)

FORMAT_VERSION = 2  # of files with fixed shapes; the others are still those of version 1
SUFFIX = ".onnx"
_CPU, _CUDA, _TENSORRT = "CPUExecutionProvider", "CUDAExecutionProvider", "TensorrtExecutionProvider"


@dataclass(frozen=True)
class Preprocessing:
    """From an RGB image at the model's scale to the graph's input. `mean` and `std` are in the `channels`' order."""

    channels: str
    mean: Sequence[float]
    std: Sequence[float]
    pad_to_multiple_of: int

    def __call__(self, image: Pixels, shape: Sequence[int] = ()) -> NDArray[np.float32]:
        """`shape` is the height and width to pad to, if the graph's are fixed."""
        height, width, multiple = *image.shape[:2], self.pad_to_multiple_of
        batch = np.zeros((1, 3, *(shape or (height + -height % multiple, width + -width % multiple))), np.float32)
        for channel, plane in enumerate(batch[0, :, :height, :width]):
            plane[:] = image[..., "RGB".index(self.channels[channel])]
            plane -= self.mean[channel]
            plane /= self.std[channel]
        return batch


class OnnxModel:
    """
    Attributes:
        config: the model's, if Vantage exported it.
        inputs: each one's shape, with a name or None for a dynamic side.
        input_types: as ONNX writes them, such as `tensor(float)`.
    """

    def __init__(self, path: Path, providers: Sequence[Any] = (_CPU,)) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 4, _threads()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the decoder needs the cores too
        self.path = path
        try:
            # The runtime's own fallback prints to stdout, and forgets which GPU was asked for.
            self._session = onnxruntime.InferenceSession(path, options, providers=providers, enable_fallback=0)
            self.metadata: Mapping[str, str] = self._session.get_modelmeta().custom_metadata_map
            version = int(self.metadata.get("vantage_format_version", 0))
            self.config: dict[str, Any] | None = json.loads(self.metadata["config"]) if version else None
            self.trained_on = json.loads(self.metadata.get("trained_on", "null"))
        except Exception as error:  # the runtime's errors have no common class
            raise InputError(f"{path} is not an ONNX model, or is damaged ({type(error).__name__}).") from error
        if version > FORMAT_VERSION:
            raise InputError(f"{path} has format version {version}. Upgrade Vantage to open it.")
        self.inputs: dict[str, list[Any]] = {one.name: one.shape for one in self._session.get_inputs()}
        self.input_types: dict[str, str] = {one.name: one.type for one in self._session.get_inputs()}
        self.is_on_gpu = _CUDA in self._session.get_providers()

    def on(self, device: str) -> OnnxModel:
        """The model on `cpu`, `cuda` or `cuda:N`. `auto` and `auto:N` are the GPU if ONNX Runtime can use it."""
        if device == "cpu":
            return self
        if not (match := re.fullmatch(r"(auto|cuda)(?::([0-9]{1,4}))?", device)):
            raise InputError(f"The device is '{device}', but for an ONNX file it must be auto, cpu, cuda or cuda:N.")
        choices = self._gpu_providers(int(match[2] or 0))
        # A build lists the providers that it was compiled with, whether or not their libraries and a GPU are there.
        for providers in choices:
            if providers[0][0] == _TENSORRT:
                logger.info("Trying TensorRT. If it is installed, building its engine may take minutes.")
            try:
                if (model := OnnxModel(self.path, providers)).is_on_gpu:
                    return model
            except InputError as error:
                logger.info("%s did not start: %s", providers[0][0], error.__cause__)
        if match[1] == "cuda":
            advice = "check its CUDA and cuDNN libraries" if choices else "install ONNX Runtime's GPU build"
            raise InputError(
                f"The device is '{device}', but this ONNX Runtime cannot run {self.path} there. Use cpu, or {advice}."
            )
        if choices:
            logger.warning("ONNX Runtime is built for CUDA but could not use it, so %s runs on the CPU.", self.path)
        return self

    def _gpu_providers(self, index: int) -> list[list[Any]]:
        """What to try, best first. In each list, a provider takes the nodes that those before it leave."""
        import onnxruntime

        if _CUDA not in (available := onnxruntime.get_available_providers()):
            return []
        with redirect_stdout(io.StringIO()):
            onnxruntime.preload_dlls()  # finds the CUDA libraries that pip installed
        # For each new shape, TensorRT builds another engine, and cuDNN by default times every convolution again.
        is_fixed = all(isinstance(side, int) for shape in self.inputs.values() for side in shape)
        cuda = [
            (_CUDA, {"device_id": index, "cudnn_conv_algo_search": "EXHAUSTIVE" if is_fixed else "HEURISTIC"}),
            _CPU,
        ]
        return [[(_TENSORRT, {"device_id": index}), *cuda], cuda] if is_fixed and _TENSORRT in available else [cuda]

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
