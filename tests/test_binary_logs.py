"""PX4's and ArduPilot's logs, and DJI's djmd stream."""

import csv
import io
import math
import random
import re
import socket
import struct
import sys
from contextlib import suppress
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from binary_logs import (
    LATITUDE,
    LONGITUDE,
    MIDNIGHT,
    NOON,
    djmd_frame,
    quaternion,
    write_dataflash,
    write_djmd,
    write_tlog,
    write_ulog,
)
from pyulog import ULog
from toys import make_video, write

from vantage.cli import main
from vantage.errors import InputError
from vantage.footage.clips import find_clips
from vantage.telemetry import Heights, find_logs, read_log

# One flight for all three: it climbs 2 m a second from 10 m, heading east, and records from 3.2 s to 5.2 s.
# The airframe is pitched by -7 degrees. The camera looks 40 degrees down, and 30 to the right of the nose.
TIMES = [step / 2 for step in range(17)]
BOOT_S = 100
PLACE = {"lat": round(LATITUDE * 1e7), "lon": round(LONGITUDE * 1e7)}


def ulog(path="f.ulg", angles=(-40, 30, 2), flags=32, is_own=True, **changed):
    topics = {
        "vehicle_global_position": [(t, {"lat": LATITUDE, "lon": LONGITUDE, "alt": 460 + 2 * t}) for t in TIMES],
        "home_position": [(-9, {"alt": 450.0, "manual_home": False}), (2, {"alt": 300.0, "manual_home": True})],
        "vehicle_attitude": [(t, {"q": quaternion(-7, 90)}) for t in TIMES],
        "gimbal_device_attitude_status": [
            (t + 0.1, {"q": quaternion(*angles), "device_flags": flags, "received_from_mavlink": is_own}) for t in TIMES
        ],
        "sensor_gps": [(0, {"time_utc_usec": 0}), (1, {"time_utc_usec": (NOON + 1) * 10**6})],
        "vehicle_command": [(1, {"command": 400}), (3.2, {"command": 2500}), (5.2, {"command": 2501})],
    } | changed
    return write_ulog(path, **{name: [(BOOT_S + t, one) for t, one in rows] for name, rows in topics.items() if rows})


def dataflash(path="f.bin", switches=((3.2, "MAVC", {"Cmd": 2500}), (5.2, "MAVC", {"Cmd": 2501})), week_ms=561_618_000):
    records = [(0, "PARM", {"Name": b"CAM1_HFOV", "Value": 62}), (0, "PARM", {"Name": b"CAM1_VFOV", "Value": 40})]
    records += [(0, "GPS", {}), (1, "GPS", {"GWk": 2370, "GMS": week_ms}), *switches]
    for t in TIMES:
        place = {"Lat": PLACE["lat"], "Lng": PLACE["lon"], "Alt": 460 + 2 * t, "RelHomeAlt": 10 + 2 * t}
        records += [(t, "POS", place), (t, "ATT", {"Pitch": -7, "Yaw": 90})]
        records += [(t, "MNT", {"DPitch": -50, "Pitch": -40, "YawB": 30, "YawE": 120, "Roll": 2})]
        records += [(t, "MNT", {"I": 1, "Pitch": -11})]
    return write_dataflash(path, [(BOOT_S + t, *rest) for t, *rest in records])


def tlog(path="f.tlog", more=(), **options):
    records = [(0, "camera_fov_status", {"hfov": 62}), (0, "heartbeat", {}), *more]
    for t, command in ((3.2, 2500), (5.2, 2501)):
        records.append((t, "command_long", {"command": command, "target_system": 1, "sender": (255, 190)}))
    for t in TIMES:
        heights = {"alt": round(460_000 + 2000 * t), "relative_alt": round(10_000 + 2000 * t)}
        records += [(t, "attitude", {"yaw": 1, "sender": (1, 154)}), (t, "global_position_int", PLACE | heights)]
        records += [(t, "attitude", {"pitch": math.radians(-7), "yaw": math.pi / 2})]
        for device, angles in enumerate([(-40, 30, 2), (-11, 0, 0)], 1):
            gimbal = {"q": quaternion(*angles), "flags": 16 | 32, "gimbal_device_id": device}
            records.append((t, "gimbal_device_attitude_status", gimbal))
    return write_tlog(path, records, **options)


def djmd(path="f.mp4"):
    return write_djmd(path, [djmd_frame(30_000 + 100 * index, pitch=-450 - 10 * index) for index in range(20)])


AUTOPILOTS = pytest.mark.parametrize("make", [ulog, dataflash, tlog])


def angles_of(sample):
    return sample.pitch_deg, sample.yaw_deg, sample.roll_deg


def recorded(path):
    return [sample.time_s for sample in read_log(path).samples if sample.recording]


def film(path, frames=20):
    return make_video(path, np.zeros((frames, 64, 96, 3), np.uint8))


@AUTOPILOTS
def test_an_autopilots_log_gives_the_cameras_conditions(make):
    log = read_log(path := make())
    assert log.whole_flight and not log.warnings
    assert [sample.time_s for sample in log.samples] == sorted([*TIMES, 3.2, 5.2])
    for sample in log.samples:
        assert sample.altitude_m == pytest.approx(10 + 2 * sample.time_s)
        assert angles_of(sample) == (-40, 120, 2)
        assert (sample.light, sample.hfov_deg) == ("day", None if make is ulog else 62)
        assert sample.position == pytest.approx((LONGITUDE, LATITUDE), abs=1e-7)
    assert recorded(path) == [3.2, 3.5, 4, 4.5, 5]


@pytest.mark.parametrize("make", [ulog, dataflash, tlog, djmd])
def test_the_command_prints_no_position_and_no_serial_number(capfd, make):
    assert main(["telemetry", str(make())]) == 0
    out, err = capfd.readouterr()
    assert len(out.splitlines()) == (21 if make is djmd else 20)
    assert not re.search(r"48\.?51|9\.?545|SERIAL", out + err)


@AUTOPILOTS
@pytest.mark.parametrize("is_beside", [True, False])
def test_a_video_is_placed_at_the_recording(make, is_beside):
    video, log = film("f.mp4"), make()
    options = [] if is_beside else ["--log", str(log.rename(f"other{log.suffix.upper()}"))]
    assert main(["extract", str(video), "out", *options]) == 0
    rows = list(csv.DictReader(io.StringIO(Path("out/conditions.csv").read_text())))
    assert [float(row["altitude_m"]) for row in rows] == [16.4, 18.4]
    assert rows[0].get("hfov_deg") == (None if make is ulog else "62")  # whatever the frame's shape
    assert not {"latitude", "longitude"} & rows[0].keys()


@pytest.mark.parametrize(("flags", "yaw"), [(0, 120), (12, 120), (32, 120), (16 | 32, 120), (16, 30), (64, 30)])
def test_a_gimbals_flags_say_whether_its_yaw_is_from_the_nose(flags, yaw):
    assert read_log(ulog(flags=flags)).samples[3].yaw_deg == yaw


def test_a_yaw_from_the_nose_is_unknown_without_a_heading():
    assert angles_of(read_log(ulog(vehicle_attitude=[])).samples[3]) == (-40, None, 2)


@pytest.mark.parametrize("angles", [(-90, 30, 0), (-90, -150, 0), (-89.5, 70, 0), (-110, 30, 0), (20, -170, -5)])
def test_a_camera_that_looks_straight_down_or_past_it_keeps_its_heading(angles):
    assert angles_of(read_log(ulog(angles=angles, flags=64)).samples[3]) == pytest.approx(angles, abs=0.01)


@pytest.mark.parametrize("change", [{"gimbal_device_attitude_status": []}, {"is_own": False}])
def test_the_airframes_angles_are_never_the_cameras(change):
    log = read_log(ulog(**change))
    assert set(map(angles_of, log.samples)) == {(None, None, None)}
    assert "--set pitch_deg" in log.warnings[0]


def test_px4_without_a_home_needs_the_elevation_and_without_a_position_still_has_angles():
    log = read_log(path := ulog(home_position=[]))
    assert log.samples[0].altitude_m is None and "--takeoff-elevation" in log.warnings[0]
    assert read_log(path, Heights(455)).samples[0].altitude_m == 5
    first = read_log(ulog(vehicle_global_position=[])).samples[0]
    assert (first.altitude_m, first.light, first.pitch_deg) == (None, None, -40)


def test_the_light_follows_the_vehicles_clock_before_the_ground_stations():
    night = [(0, "system_time", {"time_unix_usec": MIDNIGHT * 10**6})]
    logs = tlog("a.tlog", night), tlog("b.tlog", began=MIDNIGHT, signed=True), dataflash(week_ms=518_418_000)
    assert [read_log(path).samples[0].light for path in logs] == ["night"] * 3


def test_a_switch_or_a_mission_starts_a_recording_and_a_refused_command_does_not():
    switch = {"function": 166, "result": 1}
    switches = [(1, "AUXF", switch | {"pos": 2}), (2, "AUXF", switch), (3, "MAVC", {"Cmd": 2500, "Res": 4})]
    switches += [(4, "AUXF", {"function": 9, "pos": 2, "result": 1}), (7.5, "MISE", {"CId": 2500})]
    assert recorded(dataflash(switches=switches)) == [1, 1.5, 7.5, 8]


def test_a_cameras_own_report_of_its_recording_overrides_the_commands():
    idle = [(t, "camera_capture_status", {}) for t in (1, 7)]
    busy = (6.4, "camera_capture_status", {"video_status": 1, "recording_time_ms": 600})
    assert recorded(tlog(more=[*idle, busy])) == [5.8, 6, 6.5]
    assert recorded(tlog(more=idle))[0] == 3.2


def test_a_second_vehicle_is_left_out():
    log = read_log(tlog(more=[(0, "global_position_int", PLACE | {"relative_alt": 999_000, "sender": (2, 1)})]))
    assert log.samples[0].altitude_m == 10 and "only system 1" in log.warnings[0]


@AUTOPILOTS
def test_a_cut_off_log_keeps_what_came_before(make):
    whole = read_log(path := make())
    path.write_bytes(path.read_bytes()[:-200])
    log = read_log(path)
    assert log.is_cut_off and "cut off" in log.warnings[0] and log.samples[:15] == whole.samples[:15]


@AUTOPILOTS
def test_a_log_is_read_past_a_damaged_stretch(capfd, make):
    data = (path := make()).read_bytes()
    end, mark = len(data) - 750, b""
    if make is ulog:  # PX4 writes a mark now and then, between messages, for a reader to find its way back by
        end, mark = data.index(struct.pack("<Q", 106 * 10**6)) - 5, b"\x08\x00S" + ULog.SYNC_BYTES
    path.write_bytes(data[: end - 150] + bytes(150) + mark + data[end:])
    log = read_log(path)
    assert "damaged" in log.warnings[0] and (log.samples[-1].time_s, log.samples[-1].altitude_m) == (8, 26)
    assert capfd.readouterr() == ("", "")


def test_a_damaged_time_does_not_move_the_logs_start():
    data = (path := dataflash()).read_bytes()
    path.write_bytes(data.replace(b"\x81" + struct.pack("<Q", 104 * 10**6), b"\x81" + bytes(8)))
    assert [sample.time_s for sample in read_log(path).samples] == sorted({*TIMES, 3.2, 5.2} - {4})


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("make", [ulog, dataflash, tlog, djmd])
def test_any_damage_gives_samples_or_one_error_and_prints_nothing(capfd, make):
    data, rng = (path := make()).read_bytes(), random.Random(0)
    for _ in range(60):
        spoilt = bytearray(data[: rng.choice([len(data), rng.randrange(1, len(data))])])
        for _ in range(rng.choice([0, 1, 20])):
            spoilt[rng.randrange(len(spoilt))] = rng.randrange(256)
        path.write_bytes(spoilt)
        with suppress(InputError):
            values = [value for sample in read_log(path).samples for value in sample.conditions(True).values()]
            assert all(isinstance(value, str) or math.isfinite(value) for value in values)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("blank", [b"\0", b"\xff"])
def test_megabytes_of_blank_memory_are_passed_over(blank):
    (path := ulog()).write_bytes(path.read_bytes() + blank * 5_000_000)
    assert len(read_log(path).samples) == 19


def format_message(text):
    return struct.pack("<HB", len(text), ord("F")) + text


@pytest.mark.parametrize(
    "rest",
    [
        format_message(b"a:float x;" * 3) + struct.pack("<HB", 31, 0),  # pyulog steps back from the end to the start
        format_message(b"a:float[9999] x;") + format_message(b"b:a[9999] x;"),
        format_message(b"a:a x;"),
    ],
)
def test_definitions_that_pyulog_would_never_finish_are_refused(rest):
    Path("f.ulg").write_bytes(ulog().read_bytes()[:16] + rest)
    with pytest.raises(InputError, match="its start is damaged"):
        read_log(Path("f.ulg"))


@pytest.mark.parametrize("name", ["f.ulg", "f.bin", "f.tlog"])
@pytest.mark.parametrize("text", ["", "something else"])
def test_a_file_that_is_no_log_is_refused(name, text):
    with pytest.raises(InputError, match=name):
        read_log(write(Path(name), text))


@pytest.mark.parametrize("name", ["udp:127.0.0.1:14550.tlog", "tcp:127.0.0.1:5760.bin", "COM3,57600.tlog"])
def test_a_name_like_an_address_is_only_a_files_name(monkeypatch, name):
    monkeypatch.setattr(socket, "socket", Mock(side_effect=AssertionError))
    monkeypatch.setitem(sys.modules, "serial", None)
    with pytest.raises(InputError, match="is not a file"):
        read_log(Path(name))
    assert read_log((tlog if name.endswith(".tlog") else dataflash)(name)).samples[0].altitude_m == 10


def test_without_the_extra_one_line_says_how_to_get_it_and_other_files_are_read(capsys, monkeypatch):
    files = ulog("a.ulg"), djmd("b.mp4")
    monkeypatch.setitem(sys.modules, "pyulog", None)
    monkeypatch.delitem(sys.modules, "vantage.telemetry.ulog", raising=False)
    assert main(["telemetry", *map(str, files)]) == 2
    out, err = capsys.readouterr()
    (line,) = err.splitlines()
    assert "pip install '.[logs]'" in line and "b.mp4" in out


def test_a_folders_logs_are_found_and_other_bin_files_are_not():
    logs = [ulog("a.ulg"), dataflash("b.BIN"), tlog("c.tlog"), film("v.mp4", 1), film("w.mp4", 1)]
    ulog("v.ulg"), write(Path("firmware.bin"), "x"), write(Path("w.bin"), "x")
    assert find_logs([Path()]) == logs
    assert not read_log(Path("w.mp4")).samples
    assert [clip.name for clip in find_clips(["v.mp4", "v.ulg"])] == ["v"]


def test_a_djmd_stream_gives_each_frames_conditions():
    log = read_log(djmd())
    assert not log.warnings and len(log.samples) == 20
    sample = log.samples[5]
    assert sample.time_s == 0.5 and sample.position == pytest.approx((LONGITUDE, LATITUDE))
    assert sample.conditions() == {"altitude_m": 30.5, "pitch_deg": -50, "light": "day", "yaw_deg": -120, "roll_deg": 0}


@pytest.mark.parametrize(
    ("schema", "frame", "expected"),
    [
        ("wm265e", djmd_frame(0, pitch=0, roll=-15), (0, 0, -1.5, 2, "night")),
        ("Air3", djmd_frame(-2500, gps_status=1), (-2.5, -45.5, 0, None, None)),
        ("Mavic4", djmd_frame(unit=float), (30, None, None, None, "night")),
        ("AVATA2", djmd_frame(aircraft=4), (30, None, None, None, "night")),
        ("Mini5Pro", djmd_frame(unit=float), (80, None, None, None, "night")),
    ],
)
def test_each_aircraft_has_its_own_fields(schema, frame, expected):
    (one,) = read_log(write_djmd("f.mp4", [frame], schema, "2025-06-14T23:00:00Z"), Heights(400)).samples
    assert (one.altitude_m, one.pitch_deg, one.roll_deg, one.zoom, one.light) == expected


def test_an_unknown_aircrafts_fields_are_not_guessed():
    log = read_log(write_djmd("f.mp4", [djmd_frame()], "next"))
    assert not log.samples and "(next)" in log.warnings[0]


def test_damaged_and_missing_djmd_packets_are_named():
    log = read_log(write_djmd("f.mp4", [djmd_frame(), b"\x1a\x7f", djmd_frame(pitch=9000), djmd_frame()]))
    assert [sample.time_s for sample in log.samples] == [0, 0.3] and log.warnings[0].startswith("2 packets")
    (path := djmd()).write_bytes(path.read_bytes()[:-300])
    assert 10 < len((log := read_log(path)).samples) < 20 and "cut off" in log.warnings[0]


def subtitles(path, text, seconds=2):
    cue = "{0}\n00:00:0{0},000 --> 00:00:0{1},000\n[iso: 100] [focal_len: 24.00] [rel_alt: 7] {2}\n\n"
    return write(Path(path), "".join(cue.format(second, second + 1, text) for second in range(seconds)))


@pytest.mark.parametrize(
    ("text", "seconds", "pitches"),
    [
        ("", 2, [-45, -55]),
        ("[gb_yaw: 0.0 gb_pitch: 0.0 gb_roll: 0.0]", 2, [-45, -55]),
        ("[gb_pitch: -20]", 2, [-20, -20]),
        ("", 8, [None] * 8),  # another flight's
    ],
)
def test_subtitles_without_angles_take_those_of_the_djmd_stream(text, seconds, pitches):
    video, srt = djmd(), subtitles("f.SRT", text, seconds)
    for log in (read_log(video), read_log(srt, video=video)):
        assert [sample.pitch_deg for sample in log.samples] == pitches and not log.warnings
        assert log.samples[0].altitude_m == 7 and log.samples[0].hfov_deg
