"""Small PX4 and ArduPilot logs, written by their own libraries, and videos with a djmd stream."""

import math
import struct
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
from pymavlink.DFReader import DFFormat, DFReader_binary
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from pyulog import ULog
from scipy.spatial.transform import Rotation

LATITUDE, LONGITUDE = 48.5123, 9.5456
NOON = 1_749_902_400  # 2025-06-14 12:00 UTC, which is 561,618 s into GPS week 2370
MIDNIGHT = NOON + 12 * 3600


def quaternion(pitch=0, yaw=0, roll=0):
    return Rotation.from_euler("ZYX", [yaw, pitch, roll], degrees=True).as_quat(scalar_first=True).tolist()


def write_ulog(path, **topics):
    """Each topic is a list of (seconds, fields). A field's type follows its value's."""
    ulog, types = ULog(None), {bool: "bool", int: "uint64_t", float: "double"}
    ulog._file_version = 1
    for number, (name, rows) in enumerate(topics.items()):
        rows = [{"timestamp": round(time * 1e6), **fields} for time, fields in rows]
        text = "".join(f"{'float[4]' if key == 'q' else types[type(value)]} {key};" for key, value in rows[0].items())
        ulog.message_formats[name] = ULog.MessageFormat(f"{name}:{text}".encode(), None)
        topic = ULog._MessageAddLogged(struct.pack("<BH", 0, number) + name.encode(), None, ulog.message_formats)
        topic.buffer = np.array([tuple(np.hstack(list(row.values()))) for row in rows], topic.dtype).tobytes()
        ulog.data_list.append(ULog.Data(topic))
    ulog.write_ulog(str(path))
    return Path(path)


_FORMATS = {
    "FMT": ("BBnNZ", "Type,Length,Name,Format,Columns"),
    "POS": ("QLLfff", "TimeUS,Lat,Lng,Alt,RelHomeAlt,RelOriginAlt"),
    "MNT": ("QBfffffffff", "TimeUS,I,DRoll,Roll,DPitch,Pitch,DYawB,YawB,DYawE,YawE,Dist"),
    "ATT": ("QffffffB", "TimeUS,DesRoll,Roll,DesPitch,Pitch,DesYaw,Yaw,AEKF"),
    "GPS": ("QBBIHBcLLeffffB", "TimeUS,I,Status,GMS,GWk,NSats,HDop,Lat,Lng,Alt,Spd,GCrs,VZ,Yaw,U"),
    "PARM": ("QNff", "TimeUS,Name,Value,Default"),
    "MAVC": ("QBBBBBHffffiifBB", "TimeUS,TS,TC,SS,SC,Fr,Cmd,P1,P2,P3,P4,X,Y,Z,Res,WL"),
    "MISE": ("QHHHffffLLfB", "TimeUS,CTot,CNum,CId,Prm1,Prm2,Prm3,Prm4,Lat,Lng,Alt,Frame"),
    "AUXF": ("QHBBB", "TimeUS,function,pos,source,result"),
}


def write_dataflash(path, records):
    """Records are (seconds, kind, fields). Other fields are zero."""
    formats = {name: DFFormat(0x80 + index, name, 0, *form) for index, (name, form) in enumerate(_FORMATS.items())}
    writer = SimpleNamespace(formats={0x80: formats["FMT"]})
    parts = [DFReader_binary.make_format_msgbuf(writer, form) for form in formats.values()]
    for time, kind, fields in sorted(records, key=lambda record: record[0]):
        values = [({"TimeUS": round(time * 1e6)} | fields).get(column, 0) for column in formats[kind].columns]
        parts.append(DFReader_binary.make_msgbuf(writer, formats[kind], values))
    Path(path).write_bytes(b"".join(parts))
    return Path(path)


def write_tlog(path, records, began=NOON, signed=False):
    """Records are (seconds, kind, fields). `sender` among the fields is a system and a component."""
    parts = []
    for time, kind, fields in sorted(records, key=lambda record: record[0]):
        link, form = mavlink.MAVLink(None, *fields.get("sender", (1, 1))), getattr(mavlink, f"MAVLink_{kind}_message")
        link.signing.secret_key, link.signing.sign_outgoing = bytes(32), signed
        message = form(*(fields.get(name, [1, 0, 0, 0] if name == "q" else 0) for name in form.fieldnames))
        frame = message.pack(link, force_mavlink1=kind == "attitude" and not signed)
        parts.append(round((began + time) * 1e6).to_bytes(8) + frame)
    Path(path).write_bytes(b"".join(parts))
    return Path(path)


def _varint(value):
    value %= 2**64
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def protobuf(fields):
    """Zeros are left out, as DJI's writer does."""
    data = b""
    for number, value in fields.items():
        if isinstance(value, dict | bytes):
            inner = protobuf(value) if isinstance(value, dict) else value
            data += _varint(number << 3 | 2) + _varint(len(inner)) + inner
        elif isinstance(value, np.float32) and value:
            data += _varint(number << 3 | 5) + struct.pack("<f", value)
        elif isinstance(value, float) and value:
            data += _varint(number << 3 | 1) + struct.pack("<d", value)
        elif value:
            data += _varint(number << 3) + _varint(value)
    return data


def djmd_frame(height_mm=30_000, pitch=-455, yaw=-1200, roll=0, aircraft=3, unit=math.radians, gps_status=0):
    """Angles are in tenths of a degree. The airframe leans another way than the gimbal."""
    gps = {1: {2: unit(LATITUDE), 3: unit(LONGITUDE)}, 2: 480_000, 3: gps_status}
    frame = {2: {6: {1: np.float32(2)}}, 4: {3: {1: pitch, 2: roll, 3: yaw}}}
    return frame | {aircraft: {3: {1: 50, 2: -70, 3: 900}, 4: gps, 5: {1: np.float32(height_mm), 2: 1}}}


def write_djmd(path, frames, schema="Mini4_Pro", began="2025-06-14T12:00:00Z"):
    """At 10 frames a second, after a stream of DJI's debugging data. A frame may be given as bytes."""
    with av.open(str(path), "w", "mp4", options={"movflags": "faststart"}) as container:
        container.metadata["creation_time"] = began
        video = container.add_stream("mpeg4", 10, width=96, height=64)
        debug, data = (container.add_data_stream("bin_data") for _ in range(2))
        for index, frame in enumerate(frames):
            container.mux(video.encode(av.VideoFrame.from_ndarray(np.zeros((64, 96, 3), np.uint8), "rgb24")))
            header = {} if index else {1: {1: {1: f"dvtm_{schema}.proto".encode(), 5: b"SERIAL1234"}}}
            for stream, fields in ((debug, {1: b"dbginfo.proto"}), (data, header | {3: frame})):
                packet = av.Packet(protobuf(fields))
                packet.stream, packet.time_base = stream, Fraction(1, 10)
                packet.pts, packet.dts, packet.duration = index, index, 1
                container.mux(packet)
        container.mux(video.encode())
    # FFmpeg gives any data GoPro's tag.
    before, _, after = Path(path).read_bytes().partition(b"gpmd")
    Path(path).write_bytes(before + b"dbgi" + after.replace(b"gpmd", b"djmd"))
    return Path(path)
