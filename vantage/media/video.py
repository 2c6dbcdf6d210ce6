"""Frames and subtitles from a video file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer
from av.subtitles.subtitle import AssSubtitle
from PIL import Image

from vantage.errors import InputError

VIDEO_SUFFIXES = frozenset({".mp4", ".mov", ".mkv", ".avi", ".m4v", ".mts", ".ts", ".webm"})


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    try:
        # A playlist that poses as a video must not make FFmpeg fetch anything.
        with av.open(
            str(path.absolute()), options={"protocol_whitelist": "file"}, metadata_errors="ignore"
        ) as container:
            if not container.streams.video:
                raise InputError(f"{path} has no video stream.")
            yield container
    except av.FFmpegError as error:
        raise InputError(f"{path}: cannot read this video: {error.strerror}") from None


def duration_s(path: Path) -> float | None:
    with _opened(path) as container:
        return container.duration / av.time_base if container.duration else None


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


def sample_frames(path: Path, every_s: float) -> Iterator[tuple[int, float, Image.Image]]:
    """The first frame of each interval, upright, with its number and its time since the first frame."""
    with _opened(path) as container:
        stream = container.streams.video[0]
        stream.thread_type = "AUTO"
        first, last_interval = None, -1
        for number, frame in enumerate(container.decode(stream)):
            time = frame.time if frame.pts is not None else number / float(stream.guessed_rate or 30)
            first = time if first is None else first
            interval = int((time - first) / every_s + 1e-6) if every_s else number
            if interval > last_interval:
                last_interval = interval
                image = frame.to_image()
                yield number, time - first, image.rotate(frame.rotation, expand=True) if frame.rotation else image
