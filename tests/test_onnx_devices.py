"""Which of ONNX Runtime's providers a model gets. The GPU is a mock: every session runs on the CPU."""

import logging

import onnxruntime
import pytest
from onnxruntime import InferenceSession
from yolo_graphs import DYNAMIC, colour_finder

from vantage.detect import load_detector
from vantage.errors import InputError
from vantage.models.onnx_model import OnnxModel

CPU, CUDA, TENSORRT = "CPUExecutionProvider", "CUDAExecutionProvider", "TensorrtExecutionProvider"
FIXED = (1, 3, 128, 128)


@pytest.fixture
def runtime(monkeypatch):
    """Installs a build that lists some providers. A broken one raises, and an absent one is dropped in silence."""

    def install(listed=(TENSORRT, CUDA, CPU), broken=(), absent=()):
        class Session(InferenceSession):
            def __init__(self, path, options, providers, enable_fallback):
                assert not enable_fallback
                self.asked = dict([(one, {}) if isinstance(one, str) else one for one in providers])
                if self.asked.keys() & set(broken):
                    raise RuntimeError("a library is missing")
                super().__init__(path, options, providers=[CPU])

            def get_providers(self):
                return [name for name in self.asked if name not in absent]

        monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
        monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: list(listed))
        monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("Failed to load a library"))

    return install


def session(device, shape=FIXED):
    return OnnxModel(colour_finder("m.onnx", shape)).on(device)._session


@pytest.mark.parametrize(
    ("build", "device", "shape", "expected"),
    [
        ({}, "auto", FIXED, [TENSORRT, CUDA, CPU]),
        ({}, "cuda", FIXED, [TENSORRT, CUDA, CPU]),
        ({}, "cpu", FIXED, [CPU]),
        ({}, "auto", DYNAMIC, [CUDA, CPU]),
        ({}, "auto", ("batch", 3, 128, 128), [CUDA, CPU]),
        ({"listed": [CUDA, CPU]}, "auto", FIXED, [CUDA, CPU]),
        ({"listed": [CPU]}, "auto:1", FIXED, [CPU]),
        ({"broken": [TENSORRT]}, "cuda", FIXED, [CUDA, CPU]),
        ({"absent": [TENSORRT]}, "cuda", FIXED, [CUDA, CPU]),
        ({"broken": [CUDA]}, "auto", FIXED, [CPU]),
        ({"absent": [TENSORRT, CUDA]}, "auto", FIXED, [CPU]),
    ],
)
def test_the_best_provider_that_starts_is_used(runtime, capsys, build, device, shape, expected):
    runtime(**build)
    assert session(device, shape).get_providers() == expected
    assert not capsys.readouterr().out


@pytest.mark.parametrize("device", ["cuda:2", "auto:2"])
def test_every_provider_gets_the_gpus_number_and_no_cache(runtime, device):
    runtime()
    asked = session(device).asked
    assert asked[TENSORRT] == {"device_id": 2} and asked[CUDA]["device_id"] == 2
    runtime(broken=[TENSORRT])
    assert session(device, DYNAMIC).asked[CUDA] == {"device_id": 2, "cudnn_conv_algo_search": "HEURISTIC"}


@pytest.mark.parametrize(("build", "warns"), [({"absent": [TENSORRT, CUDA]}, True), ({"listed": [CPU]}, False)])
def test_falling_back_to_the_cpu_is_said_only_of_a_gpu_build(runtime, caplog, build, warns):
    runtime(**build)
    with caplog.at_level(logging.WARNING):
        session("auto")
    assert ("runs on the CPU" in caplog.text) == warns


@pytest.mark.parametrize(
    ("build", "advice"),
    [({"listed": [CPU]}, "GPU build"), ({"broken": [CUDA]}, "cuDNN"), ({"absent": [TENSORRT, CUDA]}, "cuDNN")],
)
def test_a_gpu_that_is_asked_for_is_never_replaced_by_the_cpu(runtime, build, advice):
    runtime(**build)
    with pytest.raises(InputError, match=f"cannot run m.onnx there.*{advice}"):
        session("cuda:0")


@pytest.mark.parametrize("device", ["mps", "gpu", "", "cuda:", "cuda:x", "cuda:-1", "auto:1:2", "cpu:0"])
def test_other_devices_are_refused(runtime, device):
    runtime()
    with pytest.raises(InputError, match="must be auto, cpu, cuda or cuda:N"):
        session(device)


def test_a_gpu_gets_more_views_at_once(runtime):
    runtime()
    path = colour_finder("m.onnx", DYNAMIC)
    assert load_detector(path).spec.batch_px > load_detector(path, device="cpu").spec.batch_px
