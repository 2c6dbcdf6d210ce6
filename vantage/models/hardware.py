"""Device, precision and loader processes, chosen from the hardware."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.utils import comm
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from vantage.errors import InputError, OutOfMemoryError, choose

_PRECISIONS = {"auto": None, "fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_WIDE = 512  # channels
_BYTES_AN_IMAGE = 2**31


def pick_device(wanted: str = "auto") -> torch.device:
    if wanted.partition(":")[0] == "auto":  # `own_device` may have added a GPU's number
        wanted = wanted.replace("auto", "cuda") if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(wanted)
    except RuntimeError:
        raise InputError(f"The device is '{wanted}', but must be auto, cpu, cuda or cuda:N.") from None
    if device.type not in ("cpu", "cuda") and not torch.accelerator.is_available():
        raise InputError(f"The device is '{wanted}', but PyTorch finds none. Use auto or cpu.")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"The device is '{wanted}', but PyTorch finds {torch.cuda.device_count()} GPUs. Use auto or cpu."
        )
    return device


@contextmanager
def naming_memory(advice: str) -> Iterator[None]:
    """Turn PyTorch's page about its allocator into one line."""
    try:
        yield
    except torch.OutOfMemoryError:
        raise OutOfMemoryError(f"The GPU is out of memory. {advice}") from None


def pick_precision(wanted: str, device: torch.device) -> torch.dtype:
    """Half precision only where the hardware computes in it: emulated bf16 is several times slower than fp32."""
    if dtype := choose("SOLVER.PRECISION", wanted, _PRECISIONS):
        return dtype
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        return torch.bfloat16 if major >= 8 else torch.float16 if major == 7 else torch.float32
    return torch.bfloat16 if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported() else torch.float32


def pick_layout(cfg: CfgNode, model: nn.Module) -> torch.memory_format:
    """For training. Channels-last is faster, except for wide layers' weight gradients in fp32 on a CPU."""
    device = torch.device(cfg.MODEL.DEVICE)
    is_plain = device.type == "cpu" and pick_precision(cfg.SOLVER.PRECISION, device) == torch.float32
    widest = max(layer.out_channels for layer in model.modules() if isinstance(layer, nn.Conv2d))
    return torch.contiguous_format if is_plain and widest > _WIDE else torch.channels_last


def pick_workers(wanted: int, device: torch.device) -> int:
    """On a CPU, loader processes would take their cores from the model."""
    if wanted >= 0:
        return wanted
    return 0 if device.type == "cpu" else min(8, (os.cpu_count() or 1) // comm.get_local_size())


def pick_pass(wanted: int, device: torch.device) -> int:
    """How many of the paper's large images to run at once. 0 is all."""
    if wanted >= 0:
        return wanted
    return max(2, torch.cuda.mem_get_info(device)[0] // _BYTES_AN_IMAGE) if device.type == "cuda" else 2


def train_in(module: nn.Module, dtype: torch.dtype, device: torch.device) -> None:
    """Autocast one module while it trains, and return its outputs in fp32.

    Autocasting a whole detector would round box coordinates, so pooling, decoding and losses stay outside.
    """
    if dtype != torch.float32:
        module.register_forward_pre_hook(partial(_autocast_on, dtype, device.type))
        module.register_forward_hook(partial(_autocast_off, device.type), always_call=True)


def _autocast_on(dtype: torch.dtype, device_type: str, module: nn.Module, inputs: Any) -> None:
    torch.set_autocast_dtype(device_type, dtype)
    torch.set_autocast_enabled(device_type, module.training)


def _autocast_off(device_type: str, module: nn.Module, inputs: Any, outputs: Any) -> Any:
    torch.set_autocast_enabled(device_type, False)
    torch.clear_autocast_cache()
    return tree_map_only(Tensor, _widen, outputs)


def _widen(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.is_floating_point() else tensor
