"""Muon (Jordan et al., 2024) for convolutions and linear layers, with AdamW for the rest.

PyTorch's own takes no convolutions and computes in bf16, which is slow on most CPUs.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.9
_MIN_SIDE = 16  # output layers are thinner than this, and are better left to Adam
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ADAM_RMS = 0.2  # scaled to an Adam update's typical size, so that both share one learning rate


class Muon(torch.optim.AdamW):
    def step(self, closure: Callable[[], float] | None = None) -> Any:
        with torch.no_grad():
            done = [
                (weight, self._step_matrix(weight, weight.grad, group))
                for group in self.param_groups
                for weight in group["params"]
                if weight.grad is not None and min(len(weight), weight[0].numel()) >= _MIN_SIDE
            ]
        loss = super().step(closure)
        for weight, gradient in done:
            weight.grad = gradient
        return loss

    def _step_matrix(self, weight: Tensor, gradient: Tensor, group: dict[str, Any]) -> Tensor:
        """Update one weight, and take its gradient away so that AdamW passes it by."""
        if not (state := self.state[weight]):
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))  # AdamW's loader expects a step
        momentum = state["momentum"].lerp_(gradient, 1 - _MOMENTUM)
        update = orthogonalise(gradient.lerp(momentum, _MOMENTUM).flatten(1))
        weight.mul_(1 - group["lr"] * group["weight_decay"])
        weight.sub_(update.reshape(weight.shape), alpha=group["lr"] * _ADAM_RMS * max(update.shape) ** 0.5)
        weight.grad = None
        return gradient


def orthogonalise(matrix: Tensor) -> Tensor:
    """Bring the singular values near 1. The iteration runs on the small Gram matrix, at a third of the usual cost."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    gram, product = matrix @ matrix.T, None
    a, b, c = _NEWTON_SCHULZ
    for remaining in reversed(range(5)):
        factor = torch.addmm(gram, gram, gram, beta=b, alpha=c)
        factor.diagonal().add_(a)
        product = factor if product is None else factor @ product
        if remaining:
            gram = factor @ gram @ factor
    assert product is not None
    return product @ matrix
