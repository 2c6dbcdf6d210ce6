"""Values deeper than 8 bits to 8, by the range of those that were measured."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_PERCENTILES = (0.01, 99.99)  # so that dead pixels do not set the range
# What mapping and thermal tools write where they have no value. -273.15 is a zero that was turned into Celsius.
_FILLS = np.array([-273.15, -999, -9999, -9999.9, -10000, -32767, -32768, -99999, 99999], np.float32)
_HUGE = 2e9  # beyond it lie the limits of 32-bit integers and of floats
_SATURATED = (32767, 65535)


def stretch(
    values: NDArray[Any],
    opaque: NDArray[np.bool_] | None = None,
    no_data: float | None = None,
    span: tuple[float, float] | None = None,
) -> NDArray[np.uint8]:
    """(H, W, C) values to (H, W, 3), with one range for all channels. Radiometric frames fill a sliver of theirs.

    Pixels without data are black; but a border at the sensor's limit stays white, as a fire at the frame's edge must.

    Args:
        opaque: (H, W), where the file has an alpha channel.
        no_data: the value that the file declares to mean none.
        span: the `measured_range` of a larger picture that this is a part of.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        values = values.astype(np.float32)
        (low, high), shown = (
            (span, _known(values, opaque, no_data).any(axis=2)) if span else measured_range(values, opaque, no_data)
        )
        levels = np.nan_to_num((values - low) * (255 / max(high - low, 1e-6))).clip(0, 255).round().astype(np.uint8)
    levels[~shown] = 0
    return levels.repeat(3, axis=2) if levels.shape[2] == 1 else levels


def measured_range(
    values: NDArray[np.float32], opaque: NDArray[np.bool_] | None, no_data: float | None = None
) -> tuple[tuple[float, float], NDArray[np.bool_]]:
    """The values that become black and white, and the pixels that are shown at all."""
    measured = _known(values, opaque, no_data)
    shown = measured.any(axis=2)
    while (fill := _find_fill(values, measured)) is not None:
        measured &= values != fill
        if fill not in _SATURATED:
            shown &= (values != fill).any(axis=2)
    low, high = np.percentile(values[measured], _PERCENTILES) if measured.any() else (0, 0)
    return (low, high), shown


def _known(values: NDArray[np.float32], opaque: NDArray[np.bool_] | None, no_data: float | None) -> NDArray[np.bool_]:
    known = np.isfinite(values) & (True if opaque is None else opaque[..., None])
    return known if no_data is None else known & (values != np.float32(no_data))


def _find_fill(values: NDArray[np.float32], measured: NDArray[np.bool_]) -> np.float32 | None:
    """An undeclared no-data value that would set an end of the range."""
    ours = values[measured]
    if not ours.size:
        return None
    rank = int((ours.size - 1) * _PERCENTILES[0] / 100)
    ours.partition([rank, ours.size - 1 - rank])
    for end, is_inside in ((ours[rank], np.greater), (ours[-1 - rank], np.less)):
        # A sensor can give 0 and its limit too, so these count only as a border.
        is_border = end in (0, *_SATURATED) and _is_border((values == end).all(axis=2))
        if (is_border or end in _FILLS or abs(end) > _HUGE) and _stands_apart(end, ours[is_inside(ours, end)]):
            return np.float32(end)
    return None


def _is_border(region: NDArray[np.bool_]) -> bool:
    """Whether it takes in a corner of the frame, or a tenth of its outline."""
    outline = np.concatenate([region[0], region[-1], region[:, 0], region[:, -1]])
    return bool(region[[0, 0, -1, -1], [0, -1, 0, -1]].any() or outline.mean() >= 0.1)


def _stands_apart(value: float, rest: NDArray[np.float32]) -> bool:
    """A sky or a fire that the sensor clipped fades into the rest of the picture. A fill leaves a gap."""
    levels = np.unique(rest).astype(np.float64)
    if len(levels) < 2:  # an object on a plain ground
        return False
    low, high = np.percentile(rest, _PERCENTILES, method="nearest").tolist()
    gap = max(low - float(value), float(value) - high)
    return bool(gap > 0.01 * (high - low) and gap > 4 * np.quantile(np.diff(levels), 0.5, method="lower"))
