"""Whether a video file has all the bytes that its container announces.

FFmpeg takes the end of a cut file for the end of the video, and times cannot tell a few lost frames from an edit list
or a variable frame rate. Sizes can.
"""

from collections.abc import Callable
from pathlib import Path
from typing import IO
from uuid import UUID

_ASF_FILE_PROPERTIES = UUID("8CABDCA1-A947-11CF-8EE4-00C00C205365").bytes_le


def is_cut_short(path: Path, format_name: str) -> bool:
    """False where the container does not let one know. `format_name` is FFmpeg's."""
    check = _CHECKS.get(format_name.split(",")[0])
    with path.open("rb") as file:
        return check is not None and check(file, path.stat().st_size)


def _mp4(file: IO[bytes], size: int) -> bool:
    """A row of boxes, each led by its length and its kind."""
    start = 0
    while len(head := _read(file, start, 16)) >= 8:
        length = int.from_bytes(head[:4])
        if length == 1:
            length = int.from_bytes(head[8:])
        if length < 8:  # 0 is "to the end of the file"
            return False
        if (start := start + length) > size:
            return head[4:8] in (b"mdat", b"moof", b"moov")  # cameras append data of their own, which are no boxes
    return False


def _avi(file: IO[bytes], size: int) -> bool:
    """A RIFF chunk for each gigabyte."""
    start = 0
    while (head := _read(file, start, 8)).startswith(b"RIFF") and head[4:] != b"\xff" * 4:  # else written to a pipe
        length = int.from_bytes(head[4:], "little")
        if start + 8 + length > size:
            return True
        start += 8 + length + length % 2
    return False


def _matroska(file: IO[bytes], size: int) -> bool:
    """A header and a segment, each a 4-byte name and a length whose leading zeros count its further bytes."""
    start = 0
    for _ in range(2):
        head = _read(file, start + 4, 8)
        if not head or not head[0]:
            return False
        width = 9 - head[0].bit_length()
        unknown = (1 << 7 * width) - 1
        if (length := int.from_bytes(head[:width]) & unknown) == unknown:  # a live recording
            return False
        start += 4 + width + length
    return start > size


def _asf(file: IO[bytes], size: int) -> bool:
    """The header's File Properties object holds the size, unless it is flagged as a broadcast."""
    head = _read(file, 0, 1 << 16)
    properties = head[at : at + 92] if (at := head.find(_ASF_FILE_PROPERTIES)) >= 0 else b""
    return len(properties) == 92 and not properties[88] & 1 and int.from_bytes(properties[40:48], "little") > size


def _flv(file: IO[bytes], size: int) -> bool:
    """Each tag is followed by its own length, which is 11 more than the one in its header."""
    length = int.from_bytes(_read(file, size - 4, 4))
    return length > size - 4 or int.from_bytes(_read(file, size - 3 - length, 3)) + 11 != length


def _transport_stream(file: IO[bytes], size: int) -> bool:
    """Packets of 188 bytes that begin with 0x47. Some have 4 more bytes before them, or 16 after."""
    tail = _read(file, max(size - 1024, 0), 1024)
    return not any(tail[-last::-step][:3] == b"\x47" * 3 for last, step in ((188, 188), (188, 192), (204, 204)))


def _read(file: IO[bytes], start: int, count: int) -> bytes:
    file.seek(start)
    return file.read(count)


_CHECKS: dict[str, Callable[[IO[bytes], int], bool]] = {
    "mov": _mp4,
    "avi": _avi,
    "matroska": _matroska,
    "asf": _asf,
    "flv": _flv,
    "mpegts": _transport_stream,
}
