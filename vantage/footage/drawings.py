"""A clip's drawn frames, saved on a thread of their own."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from PIL import Image

from vantage.footage.arguments import Footage
from vantage.footage.clips import Source
from vantage.media import video
from vantage.media.images import Pixels

# Takes a frame's file, and a function that draws the frame.
type Save = Callable[[Source, Callable[[], Pixels]], None]


@contextmanager
def saving(folder: Path, footage: Footage) -> Iterator[Save]:
    def write(source: Source, draw: Callable[[], Pixels]) -> None:
        target = folder / source.drawing
        if not source.is_video:
            target.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(draw()).save(target, quality=92, compress_level=1)
            return
        if not encoders:
            like = video.describe(source.path)
            encoders.append(
                files.enter_context(video.writing_video(target, like.fps / footage.stride, like.pixel_aspect))
            )
        encoders[0](draw())

    def save(source: Source, draw: Callable[[], Pixels]) -> None:
        if under_way:
            under_way.pop().result()
        if footage.drawn:
            under_way.append(pool.submit(write, source, draw))

    encoders: list[Callable[[Pixels], None]] = []
    under_way: list[Future[None]] = []
    with ExitStack() as files, ThreadPoolExecutor(1) as pool:
        yield save
        if under_way:
            under_way.pop().result()
