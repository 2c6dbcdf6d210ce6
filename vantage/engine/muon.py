"""Muon (Jordan et al., 2024) for convolutions and linear layers, with AdamW for the rest.

PyTorch's own takes no convolutions and computes in bf16, which is slow on most CPUs.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.9
_MIN_SIDE = 16  # output layers are thinner than this, and are better left to Adam
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ADAM_RMS = 0.2  # scaled to an Adam update's typical size, so that both share one learning rate


class Muon(torch.optim.AdamW):
    """Its learning rate may be a tensor, and a step never waits for the device."""

    def step(self, closure: Callable[[], float] | None = None) -> Any:
        taken = []
        for group in self.param_groups:
            weights = [one for one in group["params"] if one.grad is not None and _side(one) >= _MIN_SIDE]
            if weights:
                self._step_matrices(weights, group["lr"], group["weight_decay"])
            for weight in weights:  # AdamW passes by what has no gradient
                taken.append((weight, weight.grad))
                weight.grad = None
        loss = super().step(closure)
        for weight, gradient in taken:
            weight.grad = gradient
        return loss

    @torch.no_grad()
    def _step_matrices(self, weights: list[Tensor], rate: float | Tensor, decay: float) -> None:
        for weight in weights:
            if not self.state[weight]:  # AdamW's loader expects a step
                self.state[weight].update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
        gradients: list[Any] = [weight.grad for weight in weights]
        momenta = [self.state[weight]["momentum"] for weight in weights]
        torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
        torch._foreach_mul_(weights, 1 - rate * decay)
        alike = defaultdict(list)
        for weight, update in zip(weights, torch._foreach_lerp(gradients, momenta, _MOMENTUM), strict=True):
            alike[_side(weight)].append((_wide(weight, weight), _wide(update, weight)))
        for pairs in alike.values():
            factors = orthogonalisers([update for _, update in pairs]) * rate
            for (weight, update), factor in zip(pairs, factors, strict=True):
                weight.addmm_(factor, update, alpha=-_ADAM_RMS * update.shape[1] ** 0.5)


def orthogonalisers(matrices: Sequence[Tensor]) -> Tensor:
    """For wide matrices of n rows each, the (n, n) factors that bring their singular values near 1.

    The iteration runs on the small Gram matrices, all at once. That squares their condition, so it needs fp32.
    """
    with torch.autocast(matrices[0].device.type, enabled=False):
        gram = torch.stack([wide @ wide.T for wide in map(Tensor.float, matrices)])
        squares = gram.diagonal(dim1=1, dim2=2).sum(dim=1)[:, None, None] + 1e-24
        gram, product = gram / squares, None
        a, b, c = _NEWTON_SCHULZ
        for remaining in reversed(range(5)):
            factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
            factor.diagonal(dim1=1, dim2=2).add_(a)
            product = factor if product is None else factor @ product
            if remaining:
                gram = factor @ gram @ factor
    assert product is not None
    return product * squares.rsqrt()


def _side(weight: Tensor) -> int:
    return min(len(weight), weight.numel() // len(weight))


def _wide(tensor: Tensor, weight: Tensor) -> Tensor:
    """As a matrix with no more rows than columns, which for the weight itself is a view."""
    matrix = (tensor if weight.is_contiguous() else tensor.movedim(1, -1)).flatten(1)
    return matrix.T if len(matrix) > matrix.shape[1] else matrix
