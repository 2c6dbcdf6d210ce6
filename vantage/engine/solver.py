"""The optimiser that a config describes."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial

import torch
from detectron2.config import CfgNode
from torch import nn

from vantage.engine.config import choose
from vantage.engine.muon import Muon
from vantage.errors import InputError


def build_optimizer(cfg: CfgNode, parameters: Iterable[tuple[str, nn.Parameter]]) -> torch.optim.Optimizer:
    """Biases and normalisation scales take SOLVER.WEIGHT_DECAY_NORM; the pretrained part can learn slower."""
    solver = cfg.SOLVER
    optimizers: dict[str, Callable[..., torch.optim.Optimizer]] = {
        "SGD": partial(torch.optim.SGD, momentum=solver.MOMENTUM, nesterov=solver.NESTEROV),
        "Adam": torch.optim.Adam,
        "AdamW": torch.optim.AdamW,
        "Muon": Muon,
    }
    groups = defaultdict(list)
    for name, parameter in parameters:
        if parameter.requires_grad:
            pretrained = name.startswith("backbone.") and not name.startswith("backbone.fpn_")
            lr = solver.BASE_LR * (solver.BACKBONE_LR_FACTOR if pretrained else 1)
            groups[lr, solver.WEIGHT_DECAY if parameter.ndim > 1 else solver.WEIGHT_DECAY_NORM].append(parameter)
    if not groups:
        raise InputError(f"MODEL.TRAINABLE {cfg.MODEL.TRAINABLE} leaves nothing to train.")
    return choose("SOLVER.OPTIMIZER", solver.OPTIMIZER, optimizers)(
        [
            {"params": group, "lr": lr, "weight_decay": decay}
            for (lr, decay), group in sorted(groups.items(), reverse=True)
        ],
        foreach=True,
    )
