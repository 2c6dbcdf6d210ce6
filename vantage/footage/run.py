"""Stream clips through a model. One thread decodes ahead of it, and another draws and encodes behind it."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing

from PIL import Image

from vantage.data.conditions import STANDARD_COLUMNS
from vantage.errors import InputError
from vantage.files import appending
from vantage.footage.arguments import Footage
from vantage.footage.clips import Clip, Source, find_clips
from vantage.footage.frames import Frame, FrameReader, count_frames
from vantage.media import video
from vantage.media.images import Pixels
from vantage.outputs import claiming
from vantage.tables import write_rows
from vantage.terminal import Progress

# Takes a frame and its id, writes its results, and returns a function that draws them.
type Step = Callable[[Frame, int], Callable[[], Pixels]]

INDEX = "frames.csv"
_FEW_STILLS, _SMALL_PIXELS = 16, 2_100_000


class FootageRun:
    """
    Attributes:
        frames: how many have been through the model.
        skipped: files that could not be read, or not to their end.
    """

    def __init__(self, footage: Footage) -> None:
        self.footage, self.clips = footage, find_clips(footage.inputs, footage.output)
        self.sources = [source for clip in self.clips for source in clip.sources]
        self.columns = list(dict.fromkeys([*STANDARD_COLUMNS, *footage.stated]))
        self._read = FrameReader(footage)
        self.frames, self.skipped = 0, self._read.skipped
        if footage.log and (sum(clip.is_video for clip in self.clips) != 1 or not footage.log.is_file()):
            raise InputError("--log names one file, for one video. With several, put each log beside its video.")

    def claiming(self, names: Sequence[str], outdated: Sequence[str] = ()) -> AbstractContextManager[None]:
        """For these outputs, frames.csv and the drawings; see `vantage.outputs`."""
        output, drawings = self.footage.output, [source.drawing for source in self.sources] * self.footage.drawn
        folders = {source.path.resolve().parent for source in self.sources} | {
            s.path.parent.resolve() for s in self.sources
        }
        for target in ((output / name).resolve() for name in (*drawings, *names)):
            if target in folders or (target.parent in folders and target.suffix not in (".csv", ".json", ".txt")):
                raise InputError(f"The outputs would mix with the inputs in {target.parent}. Choose another --output.")
        return claiming(output, [INDEX, *names, *drawings], outdated)

    def is_for_looking_at(self, frame: Frame) -> bool:
        """Detectron2's Visualizer draws best, but is too slow for video, for many images and for large ones."""
        is_few = len(self.sources) <= _FEW_STILLS
        return is_few and not frame.source.is_video and frame.image[..., 0].size <= _SMALL_PIXELS

    def stream(self, begin: Callable[[Clip], AbstractContextManager[Step]]) -> None:
        """Write frames.csv and the drawings. A job that is interrupted keeps what it has done."""
        total = sum(count_frames(clip, self.footage.stride) for clip in self.clips)
        with appending(self.footage.output / INDEX) as index, Progress("frame", total) as progress:
            write_rows(index, [["image_id", "file", "frame", "time_s", *self.columns]])
            for clip in self.clips:
                with begin(clip) as step, closing(self._through(clip, step)) as frames:
                    for frame in frames:
                        values = map(frame.conditions.get, self.columns)
                        write_rows(index, [[self.frames, frame.source.name, frame.number, frame.time_s, *values]])
                        self.frames += 1
                        progress.advance(clip.name)

    def summary(self) -> str:
        unread = f"; {len(self.skipped)} of the files could not be read" if self.skipped else ""
        return f"{self.frames} frame{'s' * (self.frames != 1)}{unread}"

    def _through(self, clip: Clip, step: Step) -> Generator[Frame]:
        def save(source: Source, draw: Callable[[], Pixels]) -> None:
            target = self.footage.output / source.drawing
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
                draw = step(frame, self.frames)
                if saved:
                    saved.result()
                saved = pool.submit(save, frame.source, draw) if self.footage.drawn else None
                yield frame
            if saved:
                saved.result()
