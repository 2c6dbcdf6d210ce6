"""Decode a video stream past its damage, and keep count of the frames that are lost."""

import bisect
import statistics
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from vantage.errors import abridge
from vantage.media.packets import Packet, Packets

_NEAR_FRAMES = 8  # how far a frame may be shown from its place in the file


@dataclass
class Damage:
    """
    Attributes:
        lost: the indices of the frames that could not be decoded.
        flawed: those of the frames in which the decoder patched over an error.
        errors: how many packets were refused.
    """

    lost: list[int] = field(default_factory=list)
    flawed: list[int] = field(default_factory=list)
    errors: int = 0

    def causes(self) -> list[str]:
        kinds = ((self.lost, "cannot be read"), (self.flawed, "may be partly wrong"))
        return [
            f"{len(indices)} of its frames {what} (number {abridge(index + 1 for index in indices)})"
            for indices, what in kinds
            if indices
        ] or ["some of its data cannot be read"] * (self.errors > 0)


class Decoding:
    """One pass through a stream. Yields each frame's index, its seconds since the first, and the frame.

    The index is the frame's rank among the packets, so it holds at a variable frame rate and after a packet that
    cannot be decoded. Packets that are gone altogether are counted by the time that they leave empty.

    Args:
        parallel: decode several frames at once.
        is_cut: the file has lost its end, and with it perhaps frames that are shown before its last one.

    Attributes:
        dropped_tail: an error among the last frames took the others in the decoder's threads with it.
    """

    def __init__(self, container: InputContainer, stream: VideoStream, parallel: bool, is_cut: bool) -> None:
        stream.codec_context.thread_type = "AUTO" if parallel and not is_cut else "SLICE"
        self._format, self._is_cut = container.format.name, is_cut
        self._stream, self._tick = stream, stream.time_base or Fraction(1, av.time_base)
        self._steps = deque([float(1 / (stream.guessed_rate or 30) / self._tick)], maxlen=9)
        self._waiting: list[int] = []  # the stamps of the packets that have given no frame yet, in order
        self._times: list[int] = []  # as many, for the frames to take in turn
        self._abandoned: set[int] = set()
        self._first: float | None = None
        self._last = 0.0
        self._count = 0
        self._is_reordered = self._is_troubled = self._is_interlaced = False
        self.packets, self.damage, self.dropped_tail = Packets(container, stream), Damage(), False

    def __iter__(self) -> Iterator[tuple[int, float, av.VideoFrame]]:
        key, latest = None, None
        for packet in self.packets:
            if key is None and packet.is_keyframe:
                key = packet.pts or 0
            # Pictures that lean on a key frame from before the file's start were never there to be shown.
            if key is None and self.packets.is_broadcast:
                continue
            if packet.pts is not None and not (packet.is_discard or (key is not None and packet.pts < key)):
                self._is_reordered |= latest is not None and packet.pts < latest
                latest = packet.pts
                bisect.insort(self._waiting, packet.pts)
                bisect.insort(self._times, packet.pts)
            yield from self._frames(packet)
        if self._is_cut and latest is not None:
            self.packets.holes.append(latest)
        errors = self.damage.errors
        yield from self._frames(None)
        self.dropped_tail = self.damage.errors > errors
        self._give_up(len(self._waiting))
        self.damage.errors += self.packets.errors + self.packets.has_lost_its_start()

    def _frames(self, packet: Packet | None) -> Iterator[tuple[int, float, av.VideoFrame]]:
        try:
            frames = self._stream.decode(packet)
        except av.FFmpegError:
            frames, self._is_troubled = [], True
            self.damage.errors += 1
        # Past a lost key frame, the decoder may bring out a frame whose turn has gone.
        return (self._place(frame) for frame in frames if frame.pts not in self._abandoned)

    def _place(self, frame: av.VideoFrame) -> tuple[int, float, av.VideoFrame]:
        self._is_interlaced = frame.interlaced_frame
        self._is_troubled |= frame.is_corrupt
        rank = bisect.bisect_left(self._waiting, frame.pts or 0)
        if self._waiting[rank : rank + 1] == [frame.pts]:
            del self._waiting[rank]
            # AVI, and what was copied from it, stamps packets in the order of decoding: earlier ones may yet be shown.
            is_certain = self._is_reordered or frame.key_frame
            self._give_up(rank - (0 if is_certain else self._stream.codec_context.reorder_depth))
            index = self._advance(self._times.pop(0))
        else:
            index = self._advance(self._last + statistics.median_low(self._steps))
        if frame.is_corrupt:
            self.damage.flawed.append(index)
        self._is_troubled &= not frame.key_frame
        return index, float(self._tick * Fraction(self._last - (self._first or 0))), frame

    def _give_up(self, count: int) -> None:
        """On the earliest packets that are waiting."""
        # Elsewhere a sound packet may hold no frame of its own: a second field, a hidden frame, or "no change".
        is_one_to_one = self._stream.codec_context.name in ("h264", "hevc") and not self._is_interlaced
        for _ in range(count):
            stamp, time = self._waiting.pop(0), self._times.pop(0)
            if is_one_to_one or self._is_troubled:
                self._abandoned.add(stamp)
                self.damage.lost.append(self._advance(time))

    def _advance(self, time: float) -> int:
        """The index of the next frame, which has that time."""
        if self._first is None:
            self._first = time
        elif time > self._last:
            step = statistics.median_low(self._steps)
            if (gone := round((time - self._last) / step) - 1) > 0 and self._is_hole(time, _NEAR_FRAMES * step):
                self.damage.lost += range(self._count, self._count + gone)
                self._count += gone
            else:
                self._steps.append(time - self._last)
        self._last, self._count = time, self._count + 1
        return self._count - 1

    def _is_hole(self, time: float, reach: float) -> bool:
        """Whether frames are missing before that time, or the frame rate merely varies."""
        # These run packets together where the start of one is spoilt. MXF's rate never varies.
        if self._format == "mxf" or (self._is_troubled and self._format in ("mpegts", "mpeg", "asf", "flv")):
            return True
        return any(self._last - reach <= stamp <= time + reach for stamp in self.packets.holes)
