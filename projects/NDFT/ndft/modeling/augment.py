"""From a batch's windows to its crops: zoom, stretch, flips and turns in one warp, then blur and light."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ndft.modeling.batch import NOISES, Batch

_TAPS = 7


class Augment(nn.Module):
    """Nothing in it is random: the batch says what to do. `blurs` and `relights` only save work where it is none."""

    axis: Tensor
    taps: Tensor
    noises: Tensor

    def __init__(self, size: int, blurs: bool, relights: bool) -> None:
        super().__init__()
        self.blurs, self.relights = blurs, relights
        noises = torch.randn(NOISES * relights, 1, size, size, generator=torch.Generator().manual_seed(0))
        self.register_buffer("axis", (2 * torch.arange(size) + 1) / size - 1, persistent=False)
        self.register_buffer("taps", torch.arange(_TAPS) - (_TAPS - 1) / 2, persistent=False)
        self.register_buffer("noises", noises, persistent=False)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """(B, 3, S, S) RGB from 0 to 255, and (B, 1, S, S) whether each pixel is inside its frame."""
        across, down, shift = batch.warps[..., None, None].unbind(dim=2)
        grid = (across * self.axis + shift) + down * self.axis[:, None]  # (B, 2, S, S)
        (low, high), half_pixel = batch.bounds[..., None, None].chunk(2, dim=1), 1 / batch.windows.shape[1]
        inside = grid.maximum(low + half_pixel).minimum(high - half_pixel)
        is_inside = (inside - grid).abs().amax(dim=1, keepdim=True) <= half_pixel
        images = F.grid_sample(
            batch.windows.permute(0, 3, 1, 2).float(), inside.permute(0, 2, 3, 1), align_corners=False
        )
        images = self._blur(images, batch.looks[:, 6:]) if self.blurs else images
        return self._relight(images, batch.looks) if self.relights else images, is_inside

    def _blur(self, images: Tensor, sigmas: Tensor) -> Tensor:
        kernels = (-0.5 * (self.taps / sigmas) ** 2).softmax(dim=1).repeat_interleave(3, dim=0)[:, None]
        planes = F.pad(images.flatten(0, 1)[None], [_TAPS // 2] * 4, mode="replicate")
        for kernel in (kernels[..., None], kernels[:, :, None]):
            planes = F.conv2d(planes, kernel, groups=len(kernel))
        return planes.reshape(images.shape)

    def _relight(self, images: Tensor, looks: Tensor) -> Tensor:
        gamma, contrast, brightness, saturation, noise = looks[:, :5, None, None, None].unbind(dim=1)
        images = ((images / 255).clamp(min=1e-4).log() * gamma).exp()
        grey = images.mean(dim=1, keepdim=True)
        mean = grey.mean(dim=(2, 3), keepdim=True)
        shared = (
            (grey * (1 - saturation) - mean) * contrast + mean + brightness + noise * self.noises[looks[:, 5].long()]
        )
        return torch.addcmul(shared, images, saturation * contrast).clamp(0, 1) * 255
