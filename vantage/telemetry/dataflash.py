"""ArduPilot's DataFlash logs, which it writes on board."""

import re
import struct
from collections.abc import Iterator
from pathlib import Path

from pymavlink.DFReader import FORMAT_TO_STRUCT, DFFormat, DFMessage, null_term

from vantage.telemetry.autopilots import VIDEO_COMMANDS, Readings, join_readings
from vantage.telemetry.records import Faults, read_records
from vantage.telemetry.samples import Heights, Log

_HEADER = re.compile(rb"\xa3\x95.", re.DOTALL)
_HEADER_BYTES = 3
_FMT_TYPE, _FMT = 0x80, struct.Struct("<3xBB4s16s64s")  # the record that describes another kind
# The numbers that each kind must have, besides its time.
_KINDS = {
    "POS": ("Lat", "Lng", "Alt", "RelHomeAlt"),
    "MNT": ("I", "Pitch", "YawE", "Roll"),
    "GPS": ("GWk", "GMS"),
    "PARM": ("Value",),
    "MAVC": ("Cmd", "Res"),
    "MISE": ("CId",),
    "AUXF": ("function", "pos", "result"),
}
_GPS_EPOCH_S = 315_964_800 - 18  # in Unix time, less the leap seconds since
_WEEK_S = 7 * 86_400
_RECORD_SWITCH, _SWITCH_HIGH = 166, 2  # the RC option CAMERA_REC_VIDEO
_ACCEPTED = 0


def read_dataflash(path: Path, heights: Heights) -> Log:
    readings, mount = Readings(), None
    for message in _messages(path, readings.faults):
        time = message.TimeUS / 1e6
        match message.get_type():
            case "POS":
                readings.places.append((time, (message.Lat, message.Lng, message.RelHomeAlt, message.Alt)))
            case "MNT" if mount in (None, message.I):
                mount = message.I
                readings.gimbal.append((time, (message.Pitch, message.YawE, message.Roll, True)))
            case "GPS" if message.GWk:
                readings.clocks.append((time, _GPS_EPOCH_S + message.GWk * _WEEK_S + message.GMS / 1000))
            case "PARM" if getattr(message, "Name", "") == "CAM1_HFOV":
                readings.lenses.append((time, message.Value))
            case "MAVC" if message.Cmd in VIDEO_COMMANDS and message.Res == _ACCEPTED:
                readings.recording.append((time, VIDEO_COMMANDS[message.Cmd]))
            case "MISE" if message.CId in VIDEO_COMMANDS:
                readings.recording.append((time, VIDEO_COMMANDS[message.CId]))
            case "AUXF" if message.function == _RECORD_SWITCH and message.result:
                readings.recording.append((time, message.pos == _SWITCH_HIGH))
    return join_readings(path, readings, heights, "MNT")


def _messages(path: Path, faults: Faults) -> Iterator[DFMessage]:
    lengths = {_FMT_TYPE: _FMT.size}
    formats: dict[int, DFFormat | None] = {}
    for record in read_records(path, _HEADER, lambda header: lengths.get(header[-1], 0), faults):
        if (number := record[_HEADER_BYTES - 1]) == _FMT_TYPE:
            number, length, *texts = _FMT.unpack(record)
            if number not in lengths and length >= _HEADER_BYTES:  # a kind never changes, except by damage
                lengths[number] = length
                formats[number] = _wanted_format(number, length, *map(null_term, texts))
        elif form := formats[number]:
            yield DFMessage(form, struct.unpack_from(form.msg_struct, record, _HEADER_BYTES), True, None)


def _wanted_format(number: int, length: int, name: str, letters: str, columns: str) -> DFFormat | None:
    """None for another kind, and for one of these that is damaged or from a version without our columns."""
    if name not in _KINDS or not set(letters) <= FORMAT_TO_STRUCT.keys():
        return None
    form = DFFormat(number, name, length, letters, columns)
    if len(form.columns) != len(letters) or struct.calcsize(form.msg_struct) + _HEADER_BYTES != length:
        return None
    numbers = {column for column, kind in zip(form.columns, form.msg_types, strict=True) if kind in (int, float)}
    return form if numbers >= {"TimeUS", *_KINDS[name]} else None
