"""Stream clips through a model. One thread decodes ahead of it, and another draws and encodes behind it."""

import re
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing
from pathlib import Path

from PIL import Image

from vantage.errors import InputError
from vantage.files import open_text
from vantage.footage.arguments import Footage
from vantage.footage.clips import JOB, Clip, Source, find_clips
from vantage.footage.frames import Frame, FrameReader, count_frames
from vantage.media import video
from vantage.media.images import Pixels
from vantage.outputs import Outputs
from vantage.tables import write_rows
from vantage.telemetry.conditions import CAMERA_COLUMNS, STANDARD_COLUMNS, is_alias
from vantage.terminal import Progress

# Takes a frame and its id, writes its results, and returns a function that draws them.
type Step = Callable[[Frame, int], Callable[[], Pixels]]

INDEX = "frames.csv"
_OWN = ("image_id", "file", "frame", "time_s")
_POSITION = re.compile(
    r"(?<![a-z])(lat|lon|lng|long)(?![a-z])|latitude|longt?itude|gps|easting|northing|utm|coord|posit"
)
_FEW_STILLS, _SMALL_PIXELS = 16, 2_100_000


class FootageRun:
    """
    Attributes:
        frames: how many have been through the model.
        skipped: files that could not be used, or not all of them.
    """

    def __init__(self, footage: Footage) -> None:
        self.footage, self.clips = footage, find_clips(footage.inputs)
        self.sources = [source for clip in self.clips for source in clip.sources]
        self._read = FrameReader(footage, self.sources)
        given = (column for column in self._read.columns if not (is_alias(column) or _POSITION.search(column)))
        self.columns = [
            name
            for name in dict.fromkeys([*STANDARD_COLUMNS, *footage.stated, *given, *CAMERA_COLUMNS])
            if name not in _OWN
        ]
        self.frames, self.skipped = 0, self._read.faulty

    def outputs(self, names: Sequence[str], outdated: Sequence[str] = ()) -> Outputs:
        """For these files, frames.csv and the drawings."""
        output, drawings = self.footage.output, [source.drawing for source in self.sources] * self.footage.drawn
        folders = {source.path.resolve().parent for source in self.sources} | {
            s.path.parent.resolve() for s in self.sources
        }
        for target in ((output / name).resolve() for name in (*drawings, *names)):
            if target in folders or (target.parent in folders and target.suffix not in (".csv", ".json", ".txt")):
                raise InputError(f"The outputs would mix with the inputs in {target.parent}. Choose another --output.")
        return Outputs(output, JOB, [INDEX, *names, *drawings], outdated=outdated, keeps_part=True)

    def is_for_looking_at(self, frame: Frame) -> bool:
        """Detectron2's Visualizer draws best, but is too slow for video, for many images and for large ones."""
        is_few = len(self.sources) <= _FEW_STILLS
        return is_few and not frame.source.is_video and frame.image[..., 0].size <= _SMALL_PIXELS

    def stream(self, folder: Path, begin: Callable[[Clip], AbstractContextManager[Step]]) -> None:
        """Write frames.csv and the drawings into that folder. However it ends, the files so far are whole."""
        total = sum(count_frames(clip, self.footage.stride) for clip in self.clips)
        with open_text(folder / INDEX) as index, Progress("frame", total) as progress:
            write_rows(index, [[*_OWN, *self.columns]])
            for clip in self.clips:
                with begin(clip) as step, closing(self._through(folder, clip, step)) as frames:
                    for frame in frames:
                        values = map(frame.conditions.get, self.columns)
                        write_rows(index, [[self.frames, frame.source.name, frame.number, frame.time_s, *values]])
                        self.frames += 1
                        progress.advance(clip.name)
        if not self.frames:
            raise InputError("None of the files could be used, so nothing was written.")

    def summary(self) -> str:
        faulty = f"; {len(set(self.skipped))} of the files had faults, named above" if self.skipped else ""
        return f"{self.frames} frame{'s' * (self.frames != 1)}{faulty}"

    def _through(self, folder: Path, clip: Clip, step: Step) -> Generator[Frame]:
        def save(source: Source, draw: Callable[[], Pixels]) -> None:
            target = folder / source.drawing
            if not source.is_video:
                target.parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(draw()).save(target, quality=92, compress_level=1)
                return
            if not encoders:
                like = video.describe(source.path)
                writer = video.writing_video(target, like.fps / self.footage.stride, like.pixel_aspect)
                encoders.append(files.enter_context(writer))
            encoders[0](draw())

        encoders: list[Callable[[Pixels], None]] = []
        saved: Future[None] | None = None
        with ExitStack() as files, ThreadPoolExecutor(2) as pool:
            frames = self._read(clip)
            coming = pool.submit(next, frames, None)
            while frame := coming.result():
                coming = pool.submit(next, frames, None)
                try:
                    draw = step(frame, self.frames)
                except (InputError, MemoryError) as error:
                    self._read.report(frame.source, error)
                    if clip.is_video:
                        break
                    continue
                if saved:
                    saved.result()
                saved = pool.submit(save, frame.source, draw) if self.footage.drawn else None
                yield frame
            if saved:
                saved.result()
