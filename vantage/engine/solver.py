"""The optimiser that a config describes, and the gradients that it works on."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial

import torch
from detectron2.config import CfgNode
from torch import Tensor, nn

from vantage.engine.muon import Muon
from vantage.errors import InputError, choose


def build_optimizer(cfg: CfgNode, parameters: Iterable[nn.Parameter]) -> torch.optim.Optimizer:
    """Biases and normalisation scales take SOLVER.WEIGHT_DECAY_NORM."""
    solver = cfg.SOLVER
    optimizers: dict[str, Callable[..., torch.optim.Optimizer]] = {
        "SGD": partial(torch.optim.SGD, momentum=solver.MOMENTUM, nesterov=solver.NESTEROV),
        "Adam": torch.optim.Adam,
        "AdamW": torch.optim.AdamW,
        "Muon": Muon,
    }
    trained = [parameter for parameter in parameters if parameter.requires_grad]
    if not trained:
        raise InputError(f"MODEL.TRAINABLE {cfg.MODEL.TRAINABLE} leaves nothing to train.")
    groups = [
        {"params": [one for one in trained if one.ndim > 1], "weight_decay": solver.WEIGHT_DECAY},
        {"params": [one for one in trained if one.ndim <= 1], "weight_decay": solver.WEIGHT_DECAY_NORM},
    ]
    return choose("SOLVER.OPTIMIZER", solver.OPTIMIZER, optimizers)(groups, lr=solver.BASE_LR, foreach=True)


def join_gradients(optimizer: torch.optim.Optimizer) -> Tensor:
    """One tensor of which every gradient is a view, so that one call clears, sums over the ranks, or clips them all."""
    parameters = [one for group in optimizer.param_groups for one in group["params"]]
    sizes = [one.numel() + -one.numel() % 4 for one in parameters]  # kernels are quicker on aligned memory
    joined = parameters[0].new_zeros(sum(sizes))
    for parameter, part in zip(parameters, joined.split(sizes), strict=True):
        parameter.grad = part.as_strided(parameter.shape, parameter.stride())
    return joined


@contextmanager
def on_device(optimizer: torch.optim.Optimizer, rate: Tensor) -> Iterator[None]:
    """Meanwhile a step takes its rate from that tensor and its counts from the same device, as a CUDA graph needs.

    The settings that the optimiser saves stay as on any other device.
    """
    before = [dict(group) for group in optimizer.param_groups]
    for group in optimizer.param_groups:
        group |= {"lr": rate, "fused": True, "foreach": False} | ({"capturable": True} if "capturable" in group else {})
    for state in optimizer.state.values():
        if "exp_avg" in state:
            state["step"] = state["step"].to(rate.device)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "This instance was constructed with capturable")  # of the rehearsals
            yield
    finally:
        for group, own in zip(optimizer.param_groups, before, strict=True):
            group |= own
