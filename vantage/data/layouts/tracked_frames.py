"""The frames of a sequence whose boxes are the rows of one file, each starting with its frame's number."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vantage.data.annotations import rows_by_frame
from vantage.data.rows import refuse_rows
from vantage.errors import InputError
from vantage.limits import require_boxes
from vantage.media.images import find_images, natural

MAX_FRAME = 999_999  # frames are named with six digits
_MAX_EMPTY_FRAMES = 10_000


def frame_numbers(truth: Path, column: NDArray[np.float64], first: int = 1) -> NDArray[np.int64]:
    is_odd = (column < first) | (column > MAX_FRAME) | (column % 1 > 0)
    refuse_rows(truth, is_odd, f"frame numbers must lie between {first} and {MAX_FRAME}, and be whole")
    numbers = column.astype(np.int64)
    require_boxes(int(np.bincount(numbers).max(initial=0)), truth)
    return numbers


def up_to_last_box(truth: Path, numbers: NDArray[np.int64]) -> range:
    """The frames, where nothing else says how many there are."""
    last = int(numbers.max(initial=0))
    if last - len(np.unique(numbers)) > _MAX_EMPTY_FRAMES:
        raise InputError(f"{truth}: over {_MAX_EMPTY_FRAMES:,} frames have no box. Is frame {last} a misprint?")
    return range(1, last + 1)


def in_name_order(images: Sequence[str], truth: Path, notes: list[str]) -> list[str]:
    """As CVAT sorts a task's images by default. It can be told to sort otherwise, and no export says so."""
    if (ordered := sorted(images)) != sorted(images, key=natural):
        notes.append(
            f"{truth} names no images, so its frames are taken in alphabetical order, with 10 before 9. "
            "If that is wrong, give the numbers in the images' names leading zeros."
        )
    return ordered


def numbered_images(folder: Path) -> dict[int, Path] | None:
    """By the number that is each one's name. None if the images have other names."""
    paths = find_images(folder)
    numbered = {int(path.stem): path for path in paths if path.stem.isdecimal() and int(path.stem) <= MAX_FRAME}
    return numbered if numbered or not paths else None


def frames_with_rows(
    truth: Path, numbers: NDArray[np.int64], images: dict[int, Path], length: int = 0
) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Each frame's number, and the indices of its rows. A frame with boxes counts even if its image is missing."""
    known = images.keys() or (range(1, length + 1) if length else up_to_last_box(truth, numbers))
    frames = np.union1d(np.array(list(known), np.int64), numbers)
    return zip(frames.tolist(), rows_by_frame(np.searchsorted(frames, numbers), len(frames)), strict=True)
