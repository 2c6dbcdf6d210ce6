"""MAVLink telemetry logs, which a ground station writes: each message after the time at which it came."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from vantage.telemetry.autopilots import VIDEO_COMMANDS, Readings, Series, device_attitude, join_readings
from vantage.telemetry.records import Faults, read_records
from vantage.telemetry.samples import Heights, Log

_STAMP_BYTES = 8
_HEADER = re.compile(rb"\x00[\x00-\x0f].{6}[\xfd\xfe]..", re.DOTALL)  # microseconds, marker, length, flags
_POSITION, _GIMBAL = "GLOBAL_POSITION_INT", "GIMBAL_DEVICE_ATTITUDE_STATUS"
_COMMANDS = ("COMMAND_LONG", "COMMAND_INT")
_KINDS = (_POSITION, _GIMBAL, *_COMMANDS, "ATTITUDE", "SYSTEM_TIME", "CAMERA_FOV_STATUS", "CAMERA_CAPTURE_STATUS")
_IDS = {getattr(mavlink, f"MAVLINK_MSG_ID_{kind}") for kind in _KINDS}


def read_tlog(path: Path, heights: Heights) -> Log:
    faults = Faults()
    vehicles: dict[int, Readings] = defaultdict(lambda: Readings(faults=faults))
    captures: dict[int, Series[bool]] = defaultdict(list)
    senders: dict[tuple[int, str], tuple[int, int]] = {}
    for time, message in _messages(path, faults):
        kind, system = message.get_type(), message.get_srcSystem()
        if kind in _COMMANDS:
            if message.command in VIDEO_COMMANDS:
                vehicles[message.target_system].recording.append((time, VIDEO_COMMANDS[message.command]))
            continue
        if kind == "ATTITUDE" and message.get_srcComponent() != mavlink.MAV_COMP_ID_AUTOPILOT1:  # not the airframe's
            continue
        # Of two gimbals or cameras, the first to be heard.
        device = getattr(message, "gimbal_device_id", getattr(message, "camera_device_id", 0))
        if senders.setdefault((system, kind), sender := (message.get_srcComponent(), device)) != sender:
            continue
        if kind == "CAMERA_CAPTURE_STATUS":
            _add_capture(captures[system], time, bool(message.video_status), message.recording_time_ms / 1000)
        else:
            _add(vehicles[system], time, message)

    system = max(vehicles, key=lambda one: (len(vehicles[one].places), len(vehicles[one].gimbal)), default=0)
    readings, to_all = vehicles[system], vehicles[0].recording
    # A camera's word is better than a command to it, but some always say that they are idle.
    readings.recording = captures[system] or readings.recording + to_all
    if not any(unix for _, unix in readings.clocks):  # the ground station's clock serves
        readings.clocks = [(time, time) for time, _ in readings.places]
    log = join_readings(path, readings, heights, _GIMBAL)
    if sum(bool(one.places) for one in vehicles.values()) > 1:
        log.warnings.append(f"it has several vehicles, and only system {system} is read")
    return log


def _add(readings: Readings, time: float, message: Any) -> None:
    match message.get_type():
        case "GLOBAL_POSITION_INT":
            place = message.lat / 1e7, message.lon / 1e7, message.relative_alt / 1000, message.alt / 1000
            readings.places.append((time, place))
        case "GIMBAL_DEVICE_ATTITUDE_STATUS":
            readings.gimbal.append((time, device_attitude(message.q, message.flags)))
        case "ATTITUDE":
            readings.headings.append((time, math.degrees(message.yaw)))
        case "SYSTEM_TIME":
            readings.clocks.append((time, message.time_unix_usec / 1e6))
        case "CAMERA_FOV_STATUS":
            readings.lenses.append((time, message.hfov))


def _add_capture(switches: Series[bool], time: float, is_recording: bool, elapsed_s: float) -> None:
    """Only the changes. The report that a recording has begun may come seconds late, and says how late."""
    since, was_recording = switches[-1] if switches else (-math.inf, False)
    if is_recording != was_recording:
        switches.append((max(time - elapsed_s, since) if is_recording else time, is_recording))


def _messages(path: Path, faults: Faults) -> Iterator[tuple[float, Any]]:
    decoder = mavlink.MAVLink(None)
    for record in read_records(path, _HEADER, _length, faults):
        frame = record[_STAMP_BYTES:]
        if (frame[5] if frame[0] == mavlink.PROTOCOL_MARKER_V1 else int.from_bytes(frame[7:10], "little")) in _IDS:
            try:
                yield int.from_bytes(record[:_STAMP_BYTES]) / 1e6, decoder.decode(bytearray(frame))
            except mavlink.MAVError:
                faults.is_damaged = True


def _length(header: bytes) -> int:
    marker, payload, flags = header[_STAMP_BYTES:]
    signature = mavlink.MAVLINK_SIGNATURE_BLOCK_LEN if flags & mavlink.MAVLINK_IFLAG_SIGNED else 0
    framing = mavlink.HEADER_LEN_V1 if marker == mavlink.PROTOCOL_MARKER_V1 else mavlink.HEADER_LEN_V2 + signature
    return _STAMP_BYTES + framing + payload + 2  # and the checksum
