"""An archive's work, dealt out to several processes."""

import itertools
import pickle
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vantage.footage.clips import Clip


@dataclass(frozen=True)
class Share:
    """A video, or a run of a folder's images, and the process that takes it."""

    number: int
    clip: Clip
    part: slice
    frames: int
    rank: int = 0

    def write(self, folder: Path, results: Iterable[Any]) -> None:
        """For the first process, which puts all the results in order."""
        with (folder / str(self.number)).open("wb") as file:
            for result in results:
                pickle.dump(result, file)

    def read(self, folder: Path) -> Generator[Any]:
        with (path := folder / str(self.number)).open("rb") as file:
            while file.peek(1):
                yield pickle.load(file)
        path.unlink()


def deal(clips: Sequence[Clip], frames: Sequence[int], ranks: int, keeps_whole: Callable[[Clip], bool]) -> list[Share]:
    """In the clips' order. The longest goes first, to whoever has least so far."""
    pieces, most = [], max(1, -(-sum(frames) // ranks))
    for clip, count in zip(clips, frames, strict=True):
        parts = 1 if clip.is_video or keeps_whole(clip) or 2 * count <= most else min(ranks, count)
        seams = [count * turn // parts for turn in range(parts + 1)]
        pieces += [(clip, slice(a, None if b == count else b), b - a) for a, b in itertools.pairwise(seams)]
    loads, owners = [0] * ranks, {}
    for number in sorted(range(len(pieces)), key=lambda number: -pieces[number][2]):
        owners[number] = loads.index(min(loads))
        loads[owners[number]] += pieces[number][2]
    return [Share(number, *piece, owners[number]) for number, piece in enumerate(pieces)]
