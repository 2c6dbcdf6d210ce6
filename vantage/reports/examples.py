"""Which frames a page shows."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vantage.data.dataset import Record
from vantage.reports.page import Gallery, Picture
from vantage.scoring.subsets import Subset

SIDE_PX = 800
_FRAMES_EACH = 3
_MAX_GALLERIES = 12


def frame_name(record: Record) -> str:
    """With its folder, because every sequence has a frame 1."""
    return "/".join(Path(record["file_name"]).parts[-2:])


def top_frames(counts: NDArray[np.number], records: Sequence[Record], wanted: int) -> list[int]:
    """The frames with the highest counts above 0. Neighbours look alike, so no group has two before each has one."""
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts > 0)].tolist()
    firsts = set({records[frame]["group"]: frame for frame in reversed(order)}.values())
    return sorted(order, key=lambda frame: frame not in firsts)[:wanted]


def example_galleries(
    records: Sequence[Record],
    subsets: Sequence[Subset],
    merit: NDArray[np.floating],
    errors: NDArray[np.number],
    draw: Callable[[list[int]], list[Picture]],
) -> list[Gallery]:
    """The frames of median merit, and then each subset's with the most errors.

    Args:
        merit: NaN for a frame with nothing to judge by.
    """
    ranked = np.argsort(merit, kind="stable")[: np.isfinite(merit).sum()].tolist()
    middle = max(0, (len(ranked) - _FRAMES_EACH) // 2)
    galleries = [Gallery(draw(ranked[middle : middle + _FRAMES_EACH]), "Typical frames: the middle of the ranking")]
    for subset in subsets[:_MAX_GALLERIES]:
        title = f"Worst in {subset.title}" if subset.nuisance else "Worst frames"
        galleries.append(Gallery(draw(top_frames(errors * subset.members, records, _FRAMES_EACH)), title))
    return [gallery for gallery in galleries if gallery.pictures]
