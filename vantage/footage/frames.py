"""A clip's frames, each with the conditions that its log, its tags or a conditions.csv give it."""

import itertools
import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from vantage.data.resolving import Resolver, Stated
from vantage.errors import InputError
from vantage.footage.arguments import Footage
from vantage.footage.clips import Clip, Source
from vantage.geometry.camera import Camera
from vantage.geometry.samples import Sample
from vantage.media import video
from vantage.media.images import Pixels, read_image
from vantage.media.mosaic import Mosaic
from vantage.telemetry import Heights
from vantage.telemetry.conditions import Conditions
from vantage.telemetry.photos import read_photo
from vantage.terminal import name_fault

logger = logging.getLogger(__name__)

_VIDEO_SAMPLES = 96


@dataclass(frozen=True)
class Frame:
    """`number` counts a clip's frames from 1, skipped ones included. An image has no `time_s`."""

    source: Source
    number: int
    time_s: float | None
    conditions: Conditions


def count_frames(clip: Clip, stride: int) -> int:
    """An estimate, for the progress bar."""
    try:
        total = video.describe(clip.sources[0].path).frames if clip.is_video else len(clip.sources)
    except InputError:  # it is named when its turn comes
        return 0
    return -(-total // stride)


class FrameReader:
    """The frames' conditions include their positions.

    Attributes:
        columns: the conditions that the user's tables and options give.
        faulty: the files that could not be used, or not all of them. Each has been named.
    """

    def __init__(self, footage: Footage, sources: Sequence[Source], mosaics: bool = False) -> None:
        heights = Heights(footage.takeoff_elevation_m, footage.altitude_is_relative)
        stated = Stated(footage.stated, heights, footage.log, footage.offset_s)
        self._footage, self._resolver = footage, Resolver([source.path for source in sources], stated, placed=True)
        self._mosaics = mosaics
        self.columns = self._resolver.columns
        self.faulty: list[Path] = []
        self._placed: dict[Path, Callable[[float], Conditions]] = {}
        if footage.log or footage.offset_s is not None:  # a mistake in these stops the job
            videos = [source.path for source in sources if source.is_video]
            if not videos or (footage.log and len(videos) > 1):
                raise InputError("--log and --offset are for one video. With several, put each log beside its video.")
            self._placed = {path: self._resolver.of_video(path) for path in videos}

    def __call__(self, clip: Clip, part: slice, threads: int = 0) -> Iterator[tuple[Frame, Pixels]]:
        """`part` is of a folder's images, counted after the stride. They are decoded ahead in that many threads."""
        wanted = list(enumerate(clip.sources))[:: self._footage.stride][part]
        with ThreadPoolExecutor(threads or 1) as pool:
            decode = partial(pool.map, buffersize=threads) if threads else map
            for (index, source), image in zip(wanted, decode(self._decoded, [one for _, one in wanted]), strict=True):
                try:
                    if isinstance(image, Exception):
                        raise image
                    if image is None:
                        yield from self._video(source)
                    else:
                        yield Frame(source, index + 1, None, self._resolver.of_image(source.path)), image
                except (InputError, MemoryError) as error:
                    self.report(source, error)

    def group_of(self, source: Source) -> str | None:
        """The one that a conditions.csv gives it; or for a photo, the date that it was taken on."""
        group = self._resolver.groups.get(source.path)
        return group or (None if source.is_video else read_photo(source.path, Heights())[1])

    def again(self, sources: Sequence[Source]) -> Iterator[Pixels]:
        """The pictures of a clip's first frames, given each one's file."""
        if not sources[0].is_video:
            return (read_image(source.path) for source in sources)
        frames = video.read_frames(sources[0].path, lambda index, _: index % self._footage.stride == 0)
        return (image for _, _, image in itertools.islice(frames, len(sources)))

    def samples(self, clip: Clip) -> Iterator[Sample]:
        """A folder's images, or frames from all along a video. A file's faults are named when its turn comes."""
        for source in clip.sources[:: self._footage.stride]:
            if self._mosaics and source.is_mosaic:
                continue
            with suppress(InputError):
                if not clip.is_video:
                    yield Sample.of_file(source.path, self._resolver.of_image(source.path))
                    continue
                about, conditions_at = video.describe(source.path), self._conditions(source)
                height, width, _ = video.frame_at(source.path, 0).shape
                count = min(max(1, about.frames // self._footage.stride), _VIDEO_SAMPLES)
                for time in ((about.duration_s or 0) * turn / count for turn in range(count)):
                    yield Sample(
                        Camera.of(conditions_at(time), (width, height)), partial(video.frame_at, source.path, time)
                    )

    def report(self, source: Source, error: BaseException) -> None:
        if isinstance(error, video.DamagedVideoError):  # its other frames are kept
            logger.warning(str(error))
        else:
            name_fault(source.path, error)
        self.faulty.append(source.path)

    def _video(self, source: Source) -> Iterator[tuple[Frame, Pixels]]:
        conditions_at, stride = self._conditions(source), self._footage.stride
        del self._placed[source.path]  # an archive's logs would add up
        for index, time, image in video.read_frames(source.path, lambda index, _: index % stride == 0):
            yield Frame(source, index + 1, round(time, 3), conditions_at(time)), image

    def _conditions(self, source: Source) -> Callable[[float], Conditions]:
        if source.path not in self._placed:
            video.describe(source.path)  # its own faults are not its log's
            try:
                self._placed[source.path] = self._resolver.of_video(source.path)
            except InputError as error:
                logger.warning("%s goes without its log. %s", source.name, error)
                self.faulty.append(source.path)
                self._placed[source.path] = self._resolver.of_video(source.path, logged=False)
        return self._placed[source.path]

    def _decoded(self, source: Source) -> Pixels | Exception | None:
        """An image, or why it cannot be read. None for a video."""
        try:
            if self._mosaics and source.is_mosaic:
                return Mosaic.open(source.path).overview() if self._footage.drawn else np.zeros((1, 1, 3), np.uint8)
            return None if source.is_video else read_image(source.path)
        except (InputError, MemoryError) as error:
            return error
