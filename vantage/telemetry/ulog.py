"""PX4's ULog files."""

import io
import math
from contextlib import redirect_stdout
from functools import cache
from operator import itemgetter
from pathlib import Path
from typing import Any

from pyulog import ULog
from pyulog.exceptions import ULogException

from vantage.errors import InputError
from vantage.limits import BINARY_LOG_BYTES, require_size
from vantage.telemetry.autopilots import (
    VIDEO_COMMANDS,
    Readings,
    Series,
    device_attitude,
    euler_angles,
    join_readings,
    latest,
)
from vantage.telemetry.records import Faults
from vantage.telemetry.samples import Heights, Log

_GIMBAL = "gimbal_device_attitude_status"
_QUATERNION = ("q[0]", "q[1]", "q[2]", "q[3]")
# Each topic's fields, then the flags that older versions lack, with the value that they then have.
_TOPICS: dict[str, tuple[tuple[str, ...], dict[str, bool]]] = {
    "vehicle_global_position": (("lat", "lon", "alt"), {"lat_lon_valid": True, "alt_valid": True}),
    "home_position": (("alt",), {"valid_alt": True, "manual_home": False}),
    "vehicle_attitude": (_QUATERNION, {}),
    "vehicle_gps_position": (("time_utc_usec",), {}),
    "sensor_gps": (("time_utc_usec",), {}),
    "vehicle_command": (("command",), {}),
    _GIMBAL: ((*_QUATERNION, "device_flags"), {"received_from_mavlink": True}),
}
_MESSAGE_HEADER_BYTES = 3
_BLANK_HEADERS = (b"\0\0\0", b"\xff\xff\xff")
_MAX_FIELDS = 2**16  # a message has no more bytes than that
_MAX_SHORT_READS = 100


class _Watched(io.BufferedReader):
    """pyulog does not say that a file is cut off, and can go round for ever at the end of a damaged one."""

    ended_whole = False
    _short_reads = 0

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        if data in _BLANK_HEADERS:  # it would step through blank memory a byte at a time, at seconds a megabyte
            ahead = self.peek()
            self.seek(len(ahead) - len(ahead.lstrip(data[:1])), io.SEEK_CUR)
        elif len(data) != size:
            self.ended_whole = size == _MESSAGE_HEADER_BYTES and not data
            self._short_reads += 1
            if self._short_reads > _MAX_SHORT_READS:
                raise EOFError
        return data


def read_ulog(path: Path, heights: Heights) -> Log:
    ulog, faults = _load(path)
    topics, readings = {name: _rows(ulog, name) for name in _TOPICS}, Readings(faults=faults)
    # A home that the pilot has set is not where the aircraft took off.
    homes = [(time, alt) for time, (alt, is_valid, is_manual) in topics["home_position"] if is_valid and not is_manual]
    homes.sort(key=itemgetter(0))
    for time, (latitude, longitude, alt, is_placed, has_alt) in topics["vehicle_global_position"]:
        latitude, alt = latitude if is_placed else math.nan, alt if has_alt else math.nan
        readings.places.append((time, (latitude, longitude, alt - latest(homes, time, math.nan), alt)))
    # For a gimbal that does not report, PX4 logs its own output to the servos, which turns with the airframe.
    readings.gimbal = [
        (time, device_attitude(q, int(flags))) for time, (*q, flags, is_own) in topics[_GIMBAL] if is_own
    ]
    readings.headings = [(time, euler_angles(q)[1]) for time, q in topics["vehicle_attitude"] if readings.gimbal]
    readings.clocks = [(time, utc / 1e6) for time, (utc,) in topics["vehicle_gps_position"] + topics["sensor_gps"]]
    commands = topics["vehicle_command"]
    readings.recording = [(time, VIDEO_COMMANDS[one]) for time, (one,) in commands if one in VIDEO_COMMANDS]
    return join_readings(path, readings, heights, f"{_GIMBAL}, which PX4 does not log by default")


def _load(path: Path) -> tuple[ULog, Faults]:
    require_size(path, BINARY_LOG_BYTES)
    with _Watched(io.FileIO(path)) as head, _Watched(io.FileIO(path)) as file, redirect_stdout(io.StringIO()):
        try:
            if _most_fields(ULog(head, parse_header_only=True).message_formats) > _MAX_FIELDS:
                raise ULogException
            ulog = ULog(file, list(_TOPICS))
        except ULogException, EOFError, OSError, RecursionError, TypeError, ValueError:
            raise InputError(f"{path} is not a PX4 log that can be read: its start is damaged or unknown.") from None
    return ulog, Faults(not file.ended_whole, ulog.file_corruption)


def _most_fields(formats: dict[str, Any]) -> int:
    """pyulog unfolds arrays of arrays, so a few wrong digits could ask it for billions."""

    @cache
    def count(name: str) -> int:
        fields = formats[name].fields if name in formats else ()
        return sum(max(length, 1) * count(kind) for kind, length, _ in fields) or 1

    return max(map(count, formats), default=0)


def _rows(ulog: ULog, topic: str) -> Series[list[Any]]:
    """Of the topic's first instance."""
    data: dict[str, Any] = next((one.data for one in ulog.data_list if one.name == topic), {})
    fields, flags = _TOPICS[topic]
    if not data.keys() >= {"timestamp", *fields}:
        return []
    times = data["timestamp"].tolist()
    columns = [data[name].tolist() if name in data else [flags[name]] * len(times) for name in (*fields, *flags)]
    return [(time / 1e6, row) for time, *row in zip(times, *columns, strict=True)]
