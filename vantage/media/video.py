"""Video files: their frames, subtitles and data, and writing one."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from functools import lru_cache
from pathlib import Path

import av
import av.logging
import numpy as np
from av.container import InputContainer
from av.sidedata.sidedata import SideDataContainer
from av.stream import Discard, Disposition
from av.subtitles.subtitle import AssSubtitle
from av.video.stream import VideoStream
from PIL import Image

from vantage.errors import InputError
from vantage.limits import require_pixels
from vantage.media.containers import is_cut_short
from vantage.media.decoding import Decoding
from vantage.media.deep import frame_values
from vantage.media.images import Pixels
from vantage.media.packets import Packets
from vantage.media.stretch import stretch

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".mov", ".m4v", ".3gp", ".3g2", ".mkv", ".webm", ".avi", ".mxf", ".wmv", ".asf", ".flv"}
    | {".ts", ".mts", ".m2ts", ".m2t", ".mpg", ".mpeg", ".vob"}
)
_STILLS = Disposition.attached_pic | Disposition.timed_thumbnails
_PIPED_AVI_FRAMES = 2**30  # what FFmpeg states where it cannot go back to the header
_SHORTFALL_S = 0.5
# Untagged, a player would take large frames for BT.709, and FFmpeg converts to BT.601.
_ENCODER = {"preset": "superfast", "crf": "21", "colorspace": "smpte170m", "color_range": "tv"}


class DamagedVideoError(InputError):
    """Raised after the last frame that could be read, so the caller has all that there are."""


@contextmanager
def _opened(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    av.logging.set_level(None)  # torchvision turns FFmpeg's messages on
    try:
        # A playlist that poses as a video must not make FFmpeg fetch anything.
        # Given as `options`, this would go to each stream too, and PyAV crashes on those that MPEG and FLV add late.
        with av.open(str(path.absolute()), container_options={"protocol_whitelist": "file"}) as container:
            stream = _main_stream(container, path)
            require_pixels(stream.codec_context.width, stream.codec_context.height, path)
            yield container, stream
    except av.FFmpegError as error:
        raise InputError(f"{path}: cannot read this video: {error.strerror}") from None


def _main_stream(container: InputContainer, path: Path) -> VideoStream:
    """Not the cover, a thumbnail or a preview; and of several cameras, the default one."""
    streams = [stream for stream in container.streams.video if not stream.disposition & _STILLS]
    if not streams:
        raise InputError(f"{path} has no video stream.")
    if not (streams := [stream for stream in streams if stream.codec_context]):
        raise InputError(f"{path}: cannot read this video: its codec is unknown.")
    longest = max(_stated_length(container, stream) or 0 for stream in streams)
    areas = {stream.index: stream.codec_context.width * stream.codec_context.height for stream in streams}
    largest = max(areas.values())

    def rank(stream: VideoStream) -> tuple[bool, bool, int]:
        area = areas[stream.index]
        # Writers mark the first stream as the default unasked, even if it is a preview.
        is_chosen = bool(stream.disposition & Disposition.default) and (stream is not streams[0] or 4 * area > largest)
        return stream.frames != 1 and (_stated_length(container, stream) or longest) >= longest / 2, is_chosen, area

    return max(streams, key=rank)


def _stated_length(container: InputContainer, stream: VideoStream) -> float | None:
    """The stream's own in seconds, if the header gives it. The file's is that of its longest stream."""
    tick, name = stream.time_base or 0, container.format.name
    if name == "avi":  # FFmpeg scales the duration down to what is left of a cut file
        return float(stream.frames * tick) if 0 < stream.frames < _PIPED_AVI_FRAMES else None
    if clock := re.fullmatch(r"(\d+):(\d\d):(\d\d(?:\.\d+)?)", stream.metadata.get("DURATION", "")):  # Matroska's
        return 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3]) - float((stream.start_time or 0) * tick)
    return float(stream.duration * tick) if stream.duration and name != "asf" else None  # ASF repeats the file's


@dataclass(frozen=True)
class Description:
    """The pictures' length, rate and number, whatever the sound's. `frames` may be an estimate."""

    duration_s: float | None
    fps: Fraction
    frames: int
    pixel_aspect: Fraction | None


def describe(path: Path) -> Description:
    """Opening a 4K file costs a decoded frame, and one job asks several times."""
    about = path.stat() if path.is_file() else None
    return _describe(path, about and (about.st_dev, about.st_ino, about.st_size, about.st_mtime_ns))


@lru_cache(maxsize=16)
def _describe(path: Path, version: object) -> Description:
    with _opened(path) as (container, stream):
        fps = _fraction(stream.average_rate or stream.guessed_rate) or Fraction(30)
        duration = _stated_length(container, stream)
        if duration is None and (stamps := [one.pts for one in Packets(container, stream) if one.pts is not None]):
            duration = float((max(stamps) - min(stamps)) * (stream.time_base or 0) + 1 / fps)
        frames = stream.frames if 0 < stream.frames < _PIPED_AVI_FRAMES else round((duration or 0) * fps)
        return Description(duration or None, fps, frames, _fraction(stream.sample_aspect_ratio))


def _fraction(ratio: av.AVRational) -> Fraction | None:
    return Fraction(ratio.num, ratio.den) if ratio else None


def read_subtitles(path: Path) -> list[tuple[float, str]]:
    """Each embedded cue's start in seconds, and its text."""
    with _opened(path) as (container, _):
        return [
            (round(float(packet.pts * packet.time_base), 3), cue.dialogue.decode(errors="replace"))
            for stream in container.streams.subtitles[:1]
            for packet in container.demux(stream)
            if packet.pts is not None and packet.time_base
            for cue in stream.decode(packet)
            if isinstance(cue, AssSubtitle)
        ]


def read_data(path: Path, mark: bytes) -> Iterator[tuple[float, datetime | None, bytes]]:
    """The packets of an MP4's first data stream that has `mark` in its first one.

    Each comes with its time in seconds, and with when the file says that the recording began.

    Raises:
        DamagedVideoError: at the end, if packets are missing.
    """
    with _opened(path) as (container, _):
        began, chosen, count = None, None, 0
        with suppress(ValueError):
            began = datetime.fromisoformat(container.metadata.get("creation_time", ""))
        streams = container.streams.data if container.format.name.startswith("mov") else ()
        for other in (one for one in container.streams if one not in streams):
            other.discard = Discard.all  # or FFmpeg would read all the pictures too
        with suppress(av.FFmpegError):  # the count tells
            for packet in container.demux(streams) if streams else ():
                stream = container.streams[packet.stream_index]
                if chosen is None and stream.discard != Discard.all and mark in bytes(packet):
                    chosen = stream
                if stream is not chosen:
                    stream.discard = Discard.all
                elif packet.pts is not None and packet.time_base and not packet.is_corrupt:
                    count += 1
                    yield round(float(packet.pts * packet.time_base), 3), began, bytes(packet)
        if chosen is not None and count < len(chosen.index_entries):
            raise DamagedVideoError(f"{path}: this video is damaged: part of its data is missing.")


def read_frames(
    path: Path, wanted: Callable[[int, float], bool] = lambda index, time: True
) -> Iterator[tuple[int, float, Pixels]]:
    """The wanted frames, RGB and as a player shows them, each with its index and its time since the first frame.

    Raises:
        DamagedVideoError: at the end, if frames were lost or flawed. The others keep their true indices and times.
    """
    done, time, matrix = -1, 0.0, None
    for parallel in (True, False):
        with _opened(path) as (container, stream):
            is_cut = is_cut_short(path, container.format.name)
            decoding = Decoding(container, stream, parallel, is_cut)
            for index, time, frame in decoding:
                if index > done and wanted(done := index, time):
                    matrix = matrix or _display_matrix(frame)
                    yield index, time, _upright(_pixels(frame), *matrix)
            is_cut |= _ends_early(container, stream, decoding.packets.ends_s)
        if is_cut or not decoding.dropped_tail:
            break
    causes = decoding.damage.causes() + [f"it is cut short, and its pictures end after {time:.1f} s"] * is_cut
    if causes or done < 0:
        raise DamagedVideoError(f"{path}: this video is damaged: {'; '.join(causes) or 'it has no pictures'}.")


def frame_at(path: Path, time_s: float) -> Pixels:
    """The frame that shows about then, found by seeking; or the last, if the video ends sooner."""
    with _opened(path) as (container, stream):
        stream.codec_context.thread_type, tick = "AUTO", stream.time_base or Fraction(1, av.time_base)
        wanted, last = (stream.start_time or 0) + round(time_s / tick), None
        if time_s:
            container.seek(wanted, stream=stream)
        for last in container.decode(stream):
            if last.pts is None or last.pts >= wanted:
                break
        if last is None:
            raise InputError(f"{path} has no picture at {time_s:.1f} s.")
        return _upright(_pixels(last), *_display_matrix(last))


def _ends_early(container: InputContainer, stream: VideoStream, ends_s: Mapping[int, float]) -> bool:
    """Than the header states. An MP4's length follows its edit list, and an MPEG stream's is only FFmpeg's guess."""
    name, frames_s = container.format.name, 1.5 / (stream.average_rate or 30)
    if name.startswith(("mov", "mpeg")) or stream.frames >= _PIPED_AVI_FRAMES:
        return False
    if name.startswith(("matroska", "mxf")) and (length := _stated_length(container, stream)):
        return length - ends_s.get(stream.index, 0) > frames_s
    shortfall = (container.duration or 0) / av.time_base - max(ends_s.values(), default=0)
    return shortfall > max(_SHORTFALL_S, frames_s)


def _pixels(frame: av.VideoFrame) -> Pixels:
    """Cameras fill the range of 10-bit grey and of 12-bit colour. Anything deeper holds a sensor's raw counts."""
    channels = frame.format.components
    if channels[0].bits <= (10 if len(channels) <= 2 else 12):
        return np.asarray(frame.to_ndarray(format="rgb24"), np.uint8)
    values = frame_values(frame)
    return stretch(values[..., :3], values[..., 3] != 0 if values.shape[2] == 4 else None)


def _display_matrix(frame: av.VideoFrame) -> tuple[float, ...]:
    """(a, b, c, d): a player shows the point (x, y) at (ax + cy, bx + dy)."""
    try:
        data = SideDataContainer(frame).get("DISPLAYMATRIX")  # type: ignore[call-arg]
    except ValueError:  # PyAV lists none of a frame's side data if it does not know one kind
        turn = math.radians(frame.rotation)
        return math.cos(turn), -math.sin(turn), math.sin(turn), math.cos(turn)
    return tuple(np.frombuffer(data, np.int32)[[0, 1, 3, 4]].tolist()) if data else (1, 0, 0, 1)


def _upright(image: Pixels, a: float, b: float, c: float, d: float) -> Pixels:
    if a * d < b * c:  # mirrored
        image, a, b = image[:, ::-1], -a, -b
    degrees = round(math.degrees(math.atan2(-b, a)))  # anticlockwise
    if degrees % 90:
        return np.asarray(Image.fromarray(image).rotate(degrees, Image.Resampling.BILINEAR))
    return np.ascontiguousarray(np.rot90(image, degrees // 90))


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
        is_sound = True

        def add(image: Pixels) -> None:
            nonlocal is_sound
            if not stream.codec_context.is_open:  # 4:2:0 colour needs even sides
                stream.codec_context.height, stream.codec_context.width = (side + side % 2 for side in image.shape[:2])
            packets, is_sound = stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")), False
            container.mux(packets)
            is_sound = True

        try:
            yield add
        finally:
            if is_sound:  # FFmpeg crashes on a packet that follows a header which it could not write
                container.mux(stream.encode())
