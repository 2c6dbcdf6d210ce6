"""A video stream's packets, and the signs that some are missing."""

from collections.abc import Iterator
from contextlib import suppress

import av
from av.container import InputContainer
from av.video.stream import VideoStream

type Packet = av.Packet[VideoStream]

_BROADCAST = ("mpegts", "mpeg")
_OVERHEAD_BYTES = 128  # more than Matroska puts between two packets
_AVI_CHUNK_HEADER_BYTES = 8
_MAX_RETRIES = 100


class Packets:
    """In the order of decoding, on a clock that never starts again.

    Attributes:
        is_broadcast: the file may begin between key frames, or be several that were joined end to end.
        ends_s: how far in time each stream has come, by its index.
        holes: the stamps of packets near which bytes are missing, so that a gap in time there means lost frames.
        errors: how often the container is known to be broken.
    """

    def __init__(self, container: InputContainer, stream: VideoStream) -> None:
        self._container, self._stream, self._format = container, stream, container.format.name
        self.is_broadcast = self._format in _BROADCAST
        self.ends_s: dict[int, float] = {}
        self.holes: list[int] = []
        self.errors = 0
        self._has_skipped = False

    def __iter__(self) -> Iterator[Packet]:
        # AVI's reader stamps packets by counting them, so past a lost one only the file's index is right.
        entries = self._stream.index_entries if self._format == "avi" else ()
        indexed = {entry.pos + _AVI_CHUNK_HEADER_BYTES: entry.timestamp for entry in entries}
        # It has no times of display either, and FFmpeg's guess at them is wrong for these codecs.
        is_guessed = self._format == "avi" and self._stream.codec_context.name in ("h264", "hevc")
        shift, clock, incomplete = 0, None, list[int]()
        for number, packet in enumerate(self._read()):
            if packet.dts is not None and packet.pts is not None:
                if self.is_broadcast and clock is not None and packet.dts + shift < clock:
                    shift = clock + (packet.duration or 1) - packet.dts
                    incomplete = [one for one in incomplete if one < number - 2]  # a joint looks like a loss
                elif packet.pos in indexed and (stated := indexed.pop(packet.pos) - packet.dts) != shift:
                    shift, self._has_skipped = stated, True
                clock = packet.dts = packet.dts + shift
                packet.pts = clock if is_guessed else packet.pts + shift
            if packet.is_corrupt:
                incomplete.append(number)
            if (packet.is_corrupt or self._has_skipped) and packet.pts is not None:
                self.holes.append(packet.pts)
                self._has_skipped = False
            yield packet
        self.errors += len(incomplete) + len(indexed)

    def has_lost_its_start(self) -> bool:
        """Whether Matroska's index lists a key frame before the first one found. This seeks, so ask it last."""
        if "matroska" not in self._format or not (start := self._stream.start_time):
            return False
        with suppress(av.FFmpegError):
            self._container.seek(0)
        return any(0 <= entry.timestamp < start for entry in self._stream.index_entries[:1])

    def _read(self) -> Iterator[Packet]:
        next_byte = retries = 0
        while retries < _MAX_RETRIES:
            try:
                for packet in self._container.demux():
                    retries = 0
                    if "matroska" in self._format and packet.pos is not None:  # its reader skips damage unannounced
                        self._has_skipped |= 0 < next_byte < packet.pos - _OVERHEAD_BYTES
                        next_byte = max(next_byte, packet.pos) + packet.size
                    if packet.pts is not None and packet.time_base:
                        end = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                        self.ends_s[packet.stream_index] = max(end, self.ends_s.get(packet.stream_index, end))
                    if packet.stream is self._stream and packet.size:  # an empty one would end the decoding
                        yield packet  # type: ignore[misc]
                return
            except av.FFmpegError:
                retries, self.errors, self._has_skipped = retries + 1, self.errors + 1, True
