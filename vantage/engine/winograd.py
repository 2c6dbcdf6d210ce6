"""3x3 convolutions in a quarter of the multiplications: F(4x4, 3x3) of Lavin and Gray, arXiv 1509.09308.

PyTorch's own kernels for AVX2 are direct, and take up to twice as long.
"""

from functools import partial

import torch
import torch.nn.functional as F
from detectron2.layers import Conv2d
from torch import Tensor, nn

_LEAST_CHANNELS = 64  # with fewer, the transforms cost what they save
_LEAST_TILES = 16
_TILES_AT_ONCE = 200  # so that the transformed tiles stay in the cache

# The paper's Bᵀ, G and Aᵀ, each applied to both axes at once.
_TO_TILES, _TO_KERNELS, _FROM_TILES = (
    torch.kron(matrix := torch.tensor(rows, dtype=torch.float32), matrix)
    for rows in (
        [[4, 0, -5, 0, 1, 0], [0, -4, -4, 1, 1, 0], [0, 4, -4, -1, 1, 0],
         [0, -2, -1, 2, 1, 0], [0, 2, -1, -2, 1, 0], [0, 4, 0, -5, 0, 1]],
        [[1 / 4, 0, 0], [-1 / 6, -1 / 6, -1 / 6], [-1 / 6, 1 / 6, -1 / 6],
         [1 / 24, 1 / 12, 1 / 6], [1 / 24, -1 / 12, 1 / 6], [0, 0, 1]],
        [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]],
    )
)  # fmt: skip


def use_winograd(model: nn.Module) -> None:
    """For a model on the CPU whose weights will not change again. Its results stay, up to rounding."""
    for conv in model.modules():
        if isinstance(conv, nn.Conv2d) and type(conv) in (nn.Conv2d, Conv2d) and _suits(conv):
            kernels = _TO_KERNELS @ conv.weight.flatten(2).permute(2, 1, 0).flatten(1)
            conv.forward = partial(_forward, conv, kernels.view(36, conv.in_channels, -1))  # type: ignore[method-assign]


def _suits(conv: nn.Conv2d) -> bool:
    shape = conv.kernel_size, conv.stride, conv.padding, conv.dilation, conv.groups, conv.padding_mode
    is_plain = shape == ((3, 3), (1, 1), (1, 1), (1, 1), 1, "zeros")
    return is_plain and min(conv.in_channels, conv.out_channels) >= _LEAST_CHANNELS


def _forward(conv: nn.Conv2d, kernels: Tensor, images: Tensor) -> Tensor:
    count, channels, height, width = images.shape
    rows, columns = -(-height // 4), -(-width // 4)
    if torch.jit.is_tracing() or count != 1 or rows * columns < _LEAST_TILES:
        return type(conv).forward(conv, images)
    padded = F.pad(images[0].permute(1, 2, 0), (0, 0, 1, 1 + -width % 4, 1, 1 + -height % 4))
    tiles = padded.unfold(0, 6, 4).unfold(1, 6, 4).permute(3, 4, 0, 1, 2)  # (6, 6, rows, columns, channels)
    result, step = images.new_empty(rows, 4, columns, 4, conv.out_channels), -(-_TILES_AT_ONCE // columns)
    for top in range(0, rows, step):
        products = torch.bmm(
            (_TO_TILES @ tiles[:, :, top : top + step].reshape(36, -1)).view(36, -1, channels), kernels
        )
        if conv.bias is not None:
            products[7] += conv.bias  # the element (1, 1), which every output takes once
        part = (_FROM_TILES @ products.flatten(1)).view(4, 4, -1, columns, conv.out_channels)
        result[top : top + step] = part.permute(2, 0, 3, 1, 4)
    output = result.view(1, 4 * rows, 4 * columns, -1)[:, :height, :width].contiguous().permute(0, 3, 1, 2)
    for layer in (getattr(conv, "norm", None), getattr(conv, "activation", None)):  # Detectron2's hold these
        output = layer(output) if layer else output
    return output
