"""Stream clips through a model. One thread decodes ahead of it, and another draws and encodes behind it."""

import itertools
import math
import pickle
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from functools import partial
from pathlib import Path

from vantage.data.field_rules import is_position
from vantage.errors import InputError
from vantage.files import open_text
from vantage.footage.arguments import Footage
from vantage.footage.clips import JOB, Clip, find_clips
from vantage.footage.drawings import Save, saving
from vantage.footage.frames import Frame, FrameReader, count_frames
from vantage.footage.shares import Share, deal
from vantage.geometry.samples import gathered
from vantage.media.images import Pixels
from vantage.outputs import Outputs
from vantage.ranks import Ranks
from vantage.tables import write_rows
from vantage.telemetry.conditions import CAMERA_COLUMNS, STANDARD_COLUMNS, is_alias
from vantage.terminal import Progress

# Takes a frame, and returns its result and a function that draws it.
type Step[R] = Callable[[Frame, Pixels], tuple[R, Callable[[], Pixels]]]
# Takes a frame, its id and its result.
type Record[R] = Callable[[Frame, int, R], None]
# Both take a frame's place in its clip. One amends its result, and the other draws on it.
type Settlement[R] = tuple[Callable[[int, R], R], Callable[[int, Pixels], Pixels]]
type _Steps[R] = Generator[tuple[Frame, R, Callable[[], Pixels]]]

INDEX = "frames.csv"
_DECODERS = 4  # threads, for a folder of images on a GPU
_GRACE_S = 5.0  # how long a job that was stopped goes on drawing
_OWN = ("image_id", "file", "frame", "time_s")


class Task[R](ABC):
    """What a project does with footage. Any process may run a frame; the first records all the results, in order.

    Attributes:
        names, outdated: as for `Outputs`, besides frames.csv and the drawings.
        ahead_px: frames are gathered for `look_ahead` until they have so many pixels.
    """

    names: Sequence[str]
    outdated: Sequence[str] = ()
    ahead_px = 0

    @abstractmethod
    def begin(self, clip: Clip, folder: Path, is_first: bool) -> Step[R]:
        """For a clip, or a part of it. The step may write files of its own in that folder."""

    def look_ahead(self, frames: Sequence[tuple[Frame, Pixels]]) -> None:  # noqa: B027
        """The frames that the latest step will take next, if there are several."""

    def waits(self, clip: Clip) -> bool:
        """Whether its results are final only after its last frame, when `settle` is called."""
        return False

    def settle(self) -> Settlement[R]:
        raise NotImplementedError

    @abstractmethod
    def open(self, outputs: Outputs, files: ExitStack) -> None:
        """Start the files that all clips share."""

    def recording(self, clip: Clip) -> AbstractContextManager[Record[R]]:
        return nullcontext(lambda frame, image_id, result: None)


class FootageRun:
    """
    Args:
        mosaics: the task reads orthomosaics itself, and is given only a picture of each to draw on.

    Attributes:
        frames: how many have been through the model. Only the first process knows.
        skipped: files that could not be used, or not all of them.
    """

    def __init__(self, footage: Footage, mosaics: bool = False) -> None:
        self.footage, self.clips = footage, find_clips(footage.inputs)
        self.sources = [source for clip in self.clips for source in clip.sources]
        self._read = FrameReader(footage, self.sources, mosaics)
        given = (column for column in self._read.columns if not (is_alias(column) or is_position(column)))
        self.columns = [
            name
            for name in dict.fromkeys([*STANDARD_COLUMNS, *footage.stated, *given, *CAMERA_COLUMNS])
            if name not in _OWN
        ]
        self.frames, self.skipped, self.samples = 0, self._read.faulty, self._read.samples
        self.group_of, self.ranks = self._read.group_of, Ranks.launched() or Ranks()

    def run[R](self, task: Task[R]) -> None:
        """However it ends, the files so far are whole."""
        outputs, ranks = self._outputs(task.names, task.outdated), self.ranks
        counts = [count_frames(clip, self.footage.stride) for clip in self.clips]
        shares = deal(self.clips, counts, ranks.count, task.waits)
        own = [share for share in shares if share.rank == ranks.own]
        with ranks.joined(), ExitStack() as files:
            with ranks.together():
                if not ranks.own:
                    task.open(files.enter_context(outputs), files)
            progress = files.enter_context(Progress("frame", sum(share.frames for share in own)))

            def results(share: Share) -> Generator[tuple[Frame, R]]:
                return self._through(outputs.draft, share, task, progress)

            if ranks.count == 1:
                self._record(outputs.draft, task, shares, results)
                return
            self._meet(outputs)
            for share in own:
                with closing(results(share)) as made:
                    share.write(outputs.draft.parent, made)
            self.skipped = list(itertools.chain(*ranks.gather(self.skipped)))
            if not ranks.own:
                self._record(outputs.draft, task, shares, lambda share: share.read(outputs.draft.parent))

    def summary(self) -> str:
        faulty = f"; {len(set(self.skipped))} of the files had faults, named above" if self.skipped else ""
        return f"{self.frames} frame{'s' * (self.frames != 1)}{faulty}"

    def _outputs(self, names: Sequence[str], outdated: Sequence[str]) -> Outputs:
        output, drawings = self.footage.output, [source.drawing for source in self.sources] * self.footage.drawn
        folders = {source.path.resolve().parent for source in self.sources} | {
            s.path.parent.resolve() for s in self.sources
        }
        for target in ((output / name).resolve() for name in (*drawings, *names)):
            if target in folders or (target.parent in folders and target.suffix not in (".csv", ".json", ".txt")):
                raise InputError(f"The outputs would mix with the inputs in {target.parent}. Choose another --output.")
        return Outputs(output, JOB, [INDEX, *names, *drawings], outdated=outdated, keeps_part=self.ranks.count == 1)

    def _meet(self, outputs: Outputs) -> None:
        names = [source.name for source in self.sources]
        if any(theirs != names for theirs in self.ranks.gather(names)):
            raise InputError("The processes find different input files. All must be given the same ones.")
        if not all(self.ranks.gather(outputs.draft.is_dir())):
            raise InputError(f"The processes do not share {outputs.folder}. Choose an --output that all can reach.")

    def _record[R](
        self,
        folder: Path,
        task: Task[R],
        shares: Iterable[Share],
        results: Callable[[Share], Generator[tuple[Frame, R]]],
    ) -> None:
        with open_text(folder / INDEX) as index:
            write_rows(index, [[*_OWN, *self.columns]])
            for _, (first, *rest) in itertools.groupby(shares, lambda share: share.clip.name):
                with task.recording(first.clip) as record, ExitStack() as open_shares:
                    parts = (open_shares.enter_context(closing(results(share))) for share in (first, *rest))
                    for frame, result in itertools.chain.from_iterable(parts):
                        record(frame, self.frames, result)
                        values = map(frame.conditions.get, self.columns)
                        write_rows(index, [[self.frames, frame.source.name, frame.number, frame.time_s, *values]])
                        self.frames += 1
        if not self.frames:
            raise InputError("None of the files could be used, so nothing was written.")

    def _through[R](self, folder: Path, share: Share, task: Task[R], progress: Progress) -> Generator[tuple[Frame, R]]:
        with saving(folder, self.footage) as save, closing(self._steps(folder, share, task, progress)) as steps:
            if task.waits(share.clip):
                yield from self._settled(folder, steps, task, save)
                return
            for frame, result, draw in steps:
                save(frame.source, draw)
                yield frame, result

    def _steps[R](self, folder: Path, share: Share, task: Task[R], progress: Progress) -> _Steps[R]:
        step, ahead_px = task.begin(share.clip, folder, not share.part.start), task.ahead_px
        batches = gathered(self._read(share.clip, share.part, _DECODERS if ahead_px else 0), ahead_px)
        for batch in _ahead(batches):
            if len(batch) > 1:
                task.look_ahead(batch)
            for frame, image in batch:
                try:
                    result, draw = step(frame, image)
                except (InputError, MemoryError) as error:
                    self._read.report(frame.source, error)
                    if share.clip.is_video:
                        return
                    continue
                yield frame, result, draw
                progress.advance(share.clip.name)

    def _settled[R](self, folder: Path, steps: _Steps[R], task: Task[R], save: Save) -> Iterator[tuple[Frame, R]]:
        """The results wait on disk, and the frames are read again to be drawn."""
        sources, stop = [], None
        with tempfile.TemporaryFile(dir=folder) as waiting:
            try:
                for frame, result, _ in steps:
                    waiting.write(pickle.dumps((frame, result)))
                    sources.append(frame.source)
            except KeyboardInterrupt as error:
                stop = error
            if sources:
                amend, draw = task.settle()
                waiting.seek(0)
                for index in range(len(sources)):
                    frame, result = pickle.load(waiting)
                    yield frame, amend(index, result)
        deadline = time.monotonic() + (_GRACE_S if stop else math.inf)
        if sources and self.footage.drawn:
            for index, (source, image) in enumerate(zip(sources, _ahead(self._read.again(sources)), strict=False)):
                save(source, partial(draw, index, image))
                if time.monotonic() > deadline:
                    break
        if stop:
            raise stop


def _ahead[T](items: Iterator[T]) -> Iterator[T]:
    """Another thread fetches each while the one before is in use."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
