"""Seamless textures, and an atlas that holds each at every size.

A texel has three values: how much of the surface's own colour it shows, how much plain grey is added
to that (glass, mortar, frames), and how brightly it glows at night.
"""

from collections.abc import Callable
from enum import IntEnum
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float32]

_SIDE = 256
_LEVELS = 9
_SIZES = (_SIDE >> np.arange(_LEVELS)).astype(np.float32)
_LEFTS = (np.cumsum(_SIZES + 2) - _SIZES - 1.5).astype(np.float32)  # each level has a border, for interpolation
_Y, _X = (np.indices((_SIDE, _SIDE), dtype=np.float32) + 0.5) / _SIDE


class Texture(IntEnum):
    PLAIN = 0
    LAMP = 1
    ASPHALT = 2
    SLABS = 3
    COBBLES = 4
    GRASS = 5
    LEAVES = 6
    BOARDS = 7
    TILES = 8
    SHEETING = 9
    GRAVEL = 10
    PANELS = 11
    PLASTER_WALL = 12
    BRICK_WALL = 13
    GLASS_WALL = 14
    SHOP_WALL = 15


def noise(rng: np.random.Generator, finest: float, coarsest: float, side: int = _SIDE) -> Floats:
    """Seamless noise of unit spread, with equal power in each octave between two wavelengths in texels."""
    frequency = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side))
    gain = ((frequency <= 1 / finest) & (frequency >= 1 / coarsest)) / np.maximum(frequency, 1 / side)
    values = np.fft.irfft2(np.fft.rfft2(rng.standard_normal((side, side))) * gain)
    return (values / values.std()).astype(np.float32)


def _grain(rng: np.random.Generator, strength: float, finest: float = 2, coarsest: float = 128) -> Floats:
    return 1 + strength * noise(rng, finest, coarsest)


def _blocks(
    rng: np.random.Generator, columns: int, rows: int, joint: float, contrast: float, stagger: float = 0
) -> Floats:
    """Rectangles of differing shades, with dark joints."""
    y = _Y * rows
    x = (_X * columns + stagger * (y // 1 % 2)) % columns
    shades = 1 + contrast * rng.standard_normal((rows, columns))[y.astype(int), x.astype(int)]
    joints = (x % 1 < joint * columns) | (y % 1 < joint * rows)
    return (shades * np.where(joints, 0.68, 1) * _grain(rng, 0.04)).astype(np.float32)


def _cracks(rng: np.random.Generator) -> Floats:
    return np.where(abs(noise(rng, 24, 128)) < 0.02, 0.8, 1).astype(np.float32)


def _bare(paint: Floats) -> Floats:
    return np.dstack([paint, 0 * paint, 0 * paint])


def _wall(rng: np.random.Generator, paint: Floats, half_width: float, half_height: float) -> Floats:
    """Four floors of four bays, each with a framed window. Some are lit at night."""
    outside = np.maximum(abs(_X * 4 % 1 - 0.5) - half_width, abs(_Y * 4 % 1 - 0.55) - half_height)
    window = (_Y * 4).astype(int), (_X * 4).astype(int)
    glass = (outside < 0) & (abs(_X * 4 % 1 - 0.5) > 0.012)
    frame = (outside < 0.03) & ~glass
    shade = rng.uniform(0.08, 0.3, (4, 4))[window] * _grain(rng, 0.15, 16)
    lit = (rng.uniform(0.5, 1, (4, 4)) * (rng.random((4, 4)) < 0.35))[window]
    return np.dstack([np.where(glass | frame, 0.12, paint), glass * shade + frame * 0.65, glass * lit])


# Each texture's side in metres, and how to draw it.
_RECIPES: dict[Texture, tuple[float, Callable[[np.random.Generator], Floats]]] = {
    Texture.PLAIN: (4, lambda rng: _bare(_grain(rng, 0.03))),
    Texture.LAMP: (4, lambda rng: np.dstack([_X * 0 + 1, _X * 0, _X * 0 + 1])),
    Texture.ASPHALT: (9, lambda rng: _bare(_grain(rng, 0.08) * _cracks(rng))),
    Texture.SLABS: (6, lambda rng: _bare(_blocks(rng, 8, 8, 0.007, 0.05))),
    Texture.COBBLES: (5, lambda rng: _bare(_blocks(rng, 12, 24, 0.005, 0.09, 0.5))),
    Texture.GRASS: (11, lambda rng: _bare(_grain(rng, 0.13))),
    Texture.LEAVES: (7, lambda rng: _bare(_grain(rng, 0.27, 4, 40))),
    Texture.BOARDS: (4, lambda rng: _bare(_blocks(rng, 20, 1, 0.011, 0.1))),
    Texture.TILES: (8, lambda rng: _bare(_blocks(rng, 20, 16, 0.007, 0.08, 0.5))),
    Texture.SHEETING: (8, lambda rng: _bare(_blocks(rng, 14, 2, 0.011, 0.04))),
    Texture.GRAVEL: (12, lambda rng: _bare(_grain(rng, 0.07) * _blocks(rng, 3, 2, 0.003, 0.04))),
    Texture.PANELS: (4, lambda rng: _bare(_blocks(rng, 4, 3, 0.02, 0.04))),
    Texture.PLASTER_WALL: (12, lambda rng: _wall(rng, _grain(rng, 0.05), 0.2, 0.22)),
    Texture.BRICK_WALL: (12, lambda rng: _wall(rng, _blocks(rng, 24, 48, 0.003, 0.08, 0.5), 0.17, 0.26)),
    Texture.GLASS_WALL: (12, lambda rng: _wall(rng, _grain(rng, 0.03), 0.45, 0.3)),
    Texture.SHOP_WALL: (12, lambda rng: _wall(rng, _blocks(rng, 8, 16, 0.003, 0.04), 0.34, 0.17)),
}
METRES = np.array([_RECIPES[texture][0] for texture in Texture], np.float32)


@cache
def _atlas() -> NDArray[np.uint8]:
    """A row for each texture, with its halvings side by side. 128 stands for 1."""
    atlas = np.zeros((len(Texture), _SIDE + 2, int(_SIZES.sum()) + 2 * _LEVELS, 4), np.uint8)  # 4 is quicker than 3
    for texture in Texture:
        full = _RECIPES[texture][1](np.random.default_rng(texture)).astype(np.float32)
        for size, left in zip(_SIZES.astype(int), _LEFTS.astype(int), strict=True):
            level = np.pad(
                cv2.resize(full, (size, size), interpolation=cv2.INTER_AREA), ((1, 1), (1, 1), (0, 0)), "wrap"
            )
            atlas[texture, : size + 2, left : left + size + 2, :3] = (128 * level).clip(0, 255).round()
    return np.concatenate(atlas)


def sample(texture: Floats, u: Floats, v: Floats, footprint: Floats) -> list[Floats]:
    """The three values at each pixel. All arguments are (H, W); `u`, `v` and `footprint` count in repeats."""
    level = np.log2(footprint * (1.4 * _SIDE) + 1e-6).clip(0, _LEVELS - 1).astype(np.uint8)
    size = _SIZES.take(level)
    x = (u - np.floor(u)) * size + _LEFTS.take(level)
    y = (v - np.floor(v)) * size + (texture * (_SIDE + 2) + 0.5)
    return [
        np.multiply(plane, 1 / 128, dtype=np.float32)
        for plane in cv2.split(cv2.remap(_atlas(), x, y, cv2.INTER_LINEAR))[:3]
    ]
