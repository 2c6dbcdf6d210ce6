"""Video files: their frames and subtitles, and writing one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.subtitles.subtitle import AssSubtitle

from vantage.errors import InputError
from vantage.limits import require_pixels
from vantage.media.images import Pixels

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".mov", ".m4v", ".3gp", ".3g2", ".mkv", ".webm", ".avi", ".mxf", ".wmv", ".asf", ".flv", ".ogv"}
    | {".ts", ".mts", ".m2ts", ".m2t", ".mpg", ".mpeg", ".vob"}
)
_WHOLE = 0.95
# Untagged, a player would take large frames for BT.709, and FFmpeg converts to BT.601.
_ENCODER = {"preset": "superfast", "crf": "21", "colorspace": "smpte170m", "color_range": "tv"}


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    try:
        # A playlist that poses as a video must not make FFmpeg fetch anything.
        with av.open(
            str(path.absolute()), options={"protocol_whitelist": "file"}, metadata_errors="ignore"
        ) as container:
            if not container.streams.video:
                raise InputError(f"{path} has no video stream.")
            if not (codec := container.streams.video[0].codec_context):
                raise InputError(f"{path}: cannot read this video: its codec is unknown.")
            require_pixels(codec.width, codec.height, path)
            yield container
    except av.FFmpegError as error:
        raise InputError(f"{path}: cannot read this video: {error.strerror}") from None


@dataclass(frozen=True)
class Description:
    """What the header states. `frames` is 0 if it does not say."""

    duration_s: float | None
    fps: Fraction
    frames: int
    pixel_aspect: Fraction | None


def describe(path: Path) -> Description:
    with _opened(path) as container:
        stream, duration = container.streams.video[0], container.duration and container.duration / av.time_base
        fps = stream.average_rate or stream.guessed_rate or Fraction(30)
        return Description(
            duration or None, fps, stream.frames or round((duration or 0) * fps), stream.sample_aspect_ratio
        )


def read_subtitles(path: Path) -> list[tuple[float, str]]:
    """Each embedded cue's start in seconds, and its text."""
    with _opened(path) as container:
        return [
            (round(float(packet.pts * packet.time_base), 3), cue.dialogue.decode(errors="replace"))
            for stream in container.streams.subtitles[:1]
            for packet in container.demux(stream)
            if packet.pts is not None and packet.time_base
            for cue in stream.decode(packet)
            if isinstance(cue, AssSubtitle)
        ]


def read_frames(
    path: Path, wanted: Callable[[int, float], bool] = lambda index, time: True
) -> Iterator[tuple[int, float, Pixels]]:
    """The wanted frames, upright and RGB, each with its index and its time since the first frame."""
    with _opened(path) as container:
        stream = container.streams.video[0]
        stream.thread_type = "AUTO"
        first, time, period = None, 0.0, 1 / float(stream.guessed_rate or 30)
        for index, frame in enumerate(container.decode(stream)):
            time = frame.time if frame.pts is not None else index * period
            first = time if first is None else first
            if wanted(index, time - first):
                image = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                yield index, time - first, np.ascontiguousarray(image, np.uint8)
        stated = float(stream.duration * stream.time_base) if stream.duration and stream.time_base else 0
        stated = stated or (container.duration or 0) / av.time_base
        if first is None or time - first + period < _WHOLE * stated - 1:
            raise InputError(f"{path}: this video is damaged: its pictures end after {time - (first or 0):.1f} s.")


def sample_frames(path: Path, every_s: float) -> Iterator[tuple[int, float, Pixels]]:
    """The first frame of each interval; or with 0, every frame."""
    last = -1

    def begins_interval(index: int, time: float) -> bool:
        nonlocal last
        earlier, last = last, max(last, int(time / every_s + 1e-6) if every_s else index)
        return last > earlier

    return read_frames(path, begins_interval)


@contextmanager
def writing_video(
    path: Path, fps: float | Fraction, pixel_aspect: Fraction | None = None
) -> Iterator[Callable[[Pixels], None]]:
    """Yields a function that adds an RGB frame to an H.264 MP4. The file is closed properly however the work ends."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path.absolute()), "w", "mp4", options={"movflags": "faststart"}) as container:
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(10_000), _ENCODER)
        stream.codec_context.sample_aspect_ratio = pixel_aspect or Fraction(1)

        def add(image: Pixels) -> None:
            if not stream.codec_context.is_open:  # 4:2:0 colour needs even sides
                stream.height, stream.width = (side + side % 2 for side in image.shape[:2])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))

        try:
            yield add
        finally:
            container.mux(stream.encode())
