"""The optimiser that a config describes."""

from collections.abc import Callable, Iterable
from functools import partial

import torch
from detectron2.config import CfgNode
from torch import nn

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
