"""The files in logs/ are made up, in real dialects."""

import csv
import io
import math
import re
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image
from toys import make_photo, make_video, write

from vantage.cli import main
from vantage.errors import InputError
from vantage.telemetry import Heights, Log, Sample, find_logs, read_log
from vantage.telemetry.photos import read_photo
from vantage.telemetry.sun import light_at
from vantage.telemetry.timeline import Timeline

LOGS = Path(__file__).parent / "logs"
NAMES = sorted(path.name for path in LOGS.iterdir() if path.name != "expected.csv")
CSV_LOGS = [name for name in NAMES if name.endswith(".csv")]


def rows(text):
    numbers = ("time_s", "altitude_m", "pitch_deg")
    return [
        [row["file"], *(row[name] and float(row[name]) for name in numbers), row["light"]]
        for row in csv.DictReader(io.StringIO(text))
    ]


def column(path, name, **heights):
    return [getattr(sample, name) for sample in read_log(path, Heights(**heights)).samples]


@pytest.mark.parametrize("name", NAMES)
def test_each_dialect_gives_the_expected_rows_and_no_position(capsys, name):
    assert main(["telemetry", str(LOGS / name)]) == 0
    out, err = capsys.readouterr()
    assert out.startswith("file,time_s,altitude_m,pitch_deg,light")
    assert rows(out) == [row for row in rows((LOGS / "expected.csv").read_text()) if row[0] == name]
    assert not re.search(r"48\.5|\b9\.5", out + err)


def test_height_above_sea_level_counts_only_with_the_users_word(tmp_path):
    path = LOGS / "sea_level_only.srt"
    assert column(path, "altitude_m") == [None] * 3
    assert "--takeoff-elevation" in read_log(path).warnings[0]
    assert column(path, "altitude_m", takeoff_elevation_m=450) == [12.5, 12.9, 13.4]
    assert column(path, "altitude_m", altitude_is_relative=True) == [462.5, 462.9, 463.4]
    assert column(LOGS / "rel_alt.SRT", "altitude_m", takeoff_elevation_m=450) == [12.5, 12.9, 13.4]

    airdata = write(tmp_path / "a.csv", "time(millisecond),altitude(feet),isVideo\n0,1000,1\n")
    photo = make_photo(tmp_path / "a.jpg", height=None)
    assert column(airdata, "altitude_m") == column(photo, "altitude_m") == [None]
    assert column(airdata, "altitude_m", takeoff_elevation_m=300) == [4.8]
    assert column(photo, "altitude_m", takeoff_elevation_m=500) == [6.2]


@pytest.mark.parametrize("name", ["rel_alt_gimbal_night.SRT", "barometer_metres.srt", "one_line_gimbal.SRT", "hb.SRT"])
def test_a_log_cut_anywhere_in_its_last_cue_keeps_the_rest_and_invents_nothing(tmp_path, name):
    text, whole = (LOGS / name).read_text(), read_log(LOGS / name).samples
    for end in range(text.rindex("\n3\n"), len(text)):
        samples = read_log(write(tmp_path / "cut.srt", text[:end] + "\0" * (end % 2))).samples
        assert samples[:2] == whole[:2], end
        assert all(sample.conditions().items() <= whole[2].conditions().items() for sample in samples[2:]), end


def test_joined_files_may_change_dialect(tmp_path):
    joined = write(
        tmp_path / "a.srt", "\n".join((LOGS / name).read_text() for name in ("hb.SRT", "one_line_gimbal.SRT"))
    )
    assert column(joined, "altitude_m") == [12.5, 12.9, 13.4, 62.5, 62.9, 63.4]


@pytest.mark.parametrize(
    ("cue", "light"),
    [
        ("2023.06.14 12:00:00 GPS(N/A,N/A,0) BAROMETER:5.0", None),
        ("2023.06.14 23:00:00 GPS(20.0,70.0,17) BAROMETER:5.0", "day"),  # the midnight sun
        ("2023.06.14 23:00:00 GPS(20.0,70.0,0.0M) BAROMETER:5.0M", "night"),  # off India
    ],
)
def test_the_order_of_the_coordinates_follows_the_dialect(tmp_path, cue, light):
    assert column(write(tmp_path / "a.srt", f"1\n00:00:00,000 --> 00:00:01,000\n{cue}\n"), "light") == [light]


@pytest.mark.parametrize(
    ("time", "light"),
    [
        (datetime(2025, 6, 21, 21, 30), "day"),  # Madrid's sun sets at 21:48 by the clock
        (datetime(2025, 6, 21, 22, 5), None),
        (datetime(2025, 6, 21, 22, 45), "night"),
        (datetime(2025, 6, 21, 21, 30, tzinfo=UTC), "night"),
        (datetime(1970, 1, 1, 12), None),
    ],
)
def test_light_follows_the_sun_and_the_places_time_zone(time, light):
    assert light_at([time], (-3.70, 40.42)) == light


def test_a_photo_in_the_south_has_its_summer_in_december(tmp_path):
    photos = [make_photo(tmp_path / f"{lat}.jpg", clock="2024:12:21 20:00:00", place=(lat, -71)) for lat in (-45, 45)]
    assert [column(photo, "light") for photo in photos] == [["day"], ["night"]]


RESAVES = {
    "semicolons and decimal commas": lambda text: re.sub(r"(\d)\.(\d)", r"\1,\2", text.replace(",", ";")),
    "tabs": lambda text: text.replace(",", "\t"),
    "a BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "upper case": str.upper,
    "words in the header": lambda text: text.replace("_", " "),
    "a title": lambda text: "Flight 7, north field\n\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n,,,\n\n"),
    "day-first dates": lambda text: re.sub(r"(\d{4})[-/](\d\d)[-/](\d\d)", r"\3.\2.\1", text),
    "month-first dates": lambda text: re.sub(r"(\d{4})[-/](\d\d)[-/](\d\d)", r"\2/\3/\1", text),
}


@pytest.mark.parametrize("resave", RESAVES)
@pytest.mark.parametrize("name", CSV_LOGS)
def test_a_resaved_log_gives_the_same_samples(tmp_path, name, resave):
    copy = write(tmp_path / name, RESAVES[resave]((LOGS / name).read_text()))
    assert read_log(copy).samples == read_log(LOGS / name).samples


def test_a_dji_log_with_a_separate_date_and_feet(tmp_path):
    log = read_log(
        write(
            tmp_path / "a.csv",
            "sep=,\nCUSTOM.date [local],CUSTOM.updateTime [local],OSD.latitude,OSD.longitude,"
            "OSD.height [ft],CAMERA.isVideo\n"
            "6/14/2025,11:10:05.10 PM,48.5,9.5,100,False\n6/14/2025,11:10:05.30 PM,48.5,9.5,-10,True\n",
        )
    )
    assert [(s.time_s, s.altitude_m, s.light, s.recording) for s in log.samples] == [
        (0, 30.48, "night", False),
        (0.2, -3.048, "night", True),
    ]


def test_a_date_that_reads_two_ways_gives_no_light_if_it_matters(tmp_path):
    header = "time(millisecond),datetime(utc),latitude,longitude,height_above_takeoff(meters)\n"
    log = read_log(write(tmp_path / "a.csv", header + "0,01/07/2025 18:00:00,48.5,9.5,5\n"))
    assert log.samples[0].light is None and "line 2" in log.warnings[0]


def test_a_bad_value_is_named_with_its_line_but_a_position_is_not_quoted(tmp_path):
    text = (LOGS / "litchi.csv").read_text()
    with pytest.raises(InputError, match=r"line 3: altitude\(m\) 'high' is not a number"):
        read_log(write(tmp_path / "a.csv", text.replace("12.9", "high")))
    with pytest.raises(InputError, match="line 2: latitude is not a number"):
        read_log(write(tmp_path / "a.csv", text.replace("48.5", "48.5N")))


def test_one_bad_file_does_not_lose_the_others_and_stated_values_win(tmp_path, capsys):
    film = write(tmp_path / "film.srt", "1\n00:00:00,000 --> 00:00:01,000\nHello there.\n")
    assert main(["telemetry", str(film), str(LOGS / "hb.SRT"), "--set", "pitch_deg=-90", "--set", "Light=NIGHT"]) == 2
    out, err = capsys.readouterr()
    assert [row[2:] for row in rows(out)] == [[height, -90, "night"] for height in (12.5, 12.9, 13.4)]
    assert "film.srt is not a DJI subtitle log" in err


@given(st.sampled_from(NAMES), st.integers(0, 900), st.integers(0, 30), st.binary(max_size=8))
def test_a_damaged_log_gives_a_result_or_our_own_error(tmp_path_factory, name, at, length, noise):
    data, path = (LOGS / name).read_bytes(), tmp_path_factory.getbasetemp() / name
    path.write_bytes(data[:at] + noise + data[at + length :])
    try:
        assert len(read_log(path).samples) <= 4
    except InputError as error:
        assert name in str(error)


@pytest.mark.parametrize("clocks", [("6/14/2025,02:05.1", "6/14/2025,02:06.2"), ("1/1/1970,00:00:01", "6/14/2025,")])
def test_a_spoilt_clock_gives_way_to_the_flying_time_and_no_light(tmp_path, clocks):
    header = "CUSTOM.date [local],CUSTOM.updateTime [local],OSD.flyTime [s],OSD.latitude,OSD.longitude,OSD.height [m]\n"
    log = write(tmp_path / "a.csv", header + f"{clocks[0]},0.1,48.5,9.5,1\n{clocks[1]},1.2,48.5,9.5,2\n")
    assert (column(log, "time_s"), column(log, "light")) == ([0, 1.1], [None, None])


def test_a_cut_last_row_is_left_out_and_a_shifted_row_shows_no_position(tmp_path):
    text = (LOGS / "airdata_feet.csv").read_text()
    assert column(write(tmp_path / "a.csv", text[: text.index("120,1600") + 1]), "altitude_m") == [30.48, 33.528]
    with pytest.raises(InputError, match="line 3") as error:
        read_log(write(tmp_path / "a.csv", text.replace("110,1590", "48.512345 9.5,1590")))
    assert "48.5" not in str(error.value)


def cues(*bodies):
    """One a second."""
    clocks = [f"00:{second // 60:02}:{second % 60:02},000" for second in range(len(bodies) + 1)]
    return "".join(f"{n + 1}\n{clocks[n]} --> {clocks[n + 1]}\n{body}\n\n" for n, body in enumerate(bodies))


def srt_log(text):
    return read_log(write(Path("a.srt"), text))


def csv_log(text):
    return read_log(write(Path("a.csv"), text))


def photo(xmp="", size=(80, 60), **tags):
    exif = Image.Exif()
    for name, value in tags.items():
        (exif if name in ("Make", "Orientation") else exif.get_ifd(0x8769))[ExifTags.Base[name]] = value
    Image.new("RGB", size).save("a.jpg", exif=exif, xmp=f"<rdf:Description {xmp}</rdf:Description>".encode())
    return read_log(Path("a.jpg"), Heights(takeoff_elevation_m=1000))


def attributes(prefix, **values):
    return " ".join(f'{prefix}:{name}="{value}"' for name, value in values.items()) + ">"


def elements(prefix, **values):
    return "".join(f"<{prefix}:{name}>{value}</{prefix}:{name}>" for name, value in values.items())


def gimbal(prefix, pitch, yaw, roll):
    angles = {"GimbalPitchDegree": pitch, "GimbalYawDegree": yaw, "GimbalRollDegree": roll}
    return attributes(prefix, RelativeAltitude="+50.0", FlightYawDegree=7, **angles)


def pose(sample):
    return sample.altitude_m, sample.pitch_deg, sample.yaw_deg, sample.roll_deg


@pytest.mark.parametrize(
    "xmp",
    [
        gimbal("drone-dji", "-60.00", "+120.00", "+1.50"),
        gimbal("drone", "-60.0", "120.0", "1.5"),
        attributes("Camera", Pitch=30, Yaw=120, Roll=1.5, AboveGroundAltitude=50),
        elements("Camera", Pitch=30, Yaw=119, Roll=1, AboveGroundAltitude="13107200/262144")
        + elements(
            "drone-parrot", DronePitchDegree=3, CameraPitchDegree=-60, CameraYawDegree=120, CameraRollDegree=1.5
        ),
        attributes("drone-skydio", AbsoluteAltitude=1050)
        + '<drone-skydio:CameraOrientationFLU drone-skydio:Roll="1.5" drone-skydio:Pitch="60" drone-skydio:Yaw="-30"/>'
        + '<drone-skydio:CameraOrientationNED drone-skydio:Roll="1.5" '
        + 'drone-skydio:Pitch="-60" drone-skydio:Yaw="120"/>',
        elements(
            "drone-skydio",
            AbsoluteAltitude=1050,
            VehicleOrientationNED=elements("drone-skydio", Roll=2, Pitch=3, Yaw=4),
            CameraOrientationNED=elements("drone-skydio", Roll=1.5, Pitch=-60, Yaw=120),
        ),
    ],
    ids=["DJI", "Autel", "older Autel", "Parrot", "Skydio", "newer Skydio"],
)
def test_each_makers_photo_gives_its_height_and_angles(xmp):
    log = photo(xmp)
    assert pose(log.samples[0]) == (50, -60, 120, 1.5) and not log.warnings


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        (("+0.00", "+0.00", "+0.00"), (None, None, None)),
        ((0, 35, 0), (0, 35, 0)),
        ((-90, 0, 0), (-90, 0, 0)),
        ((-90, 45, 180), (-90, -135, 0)),
        ((-30, 270, 0), (-30, -90, 0)),
    ],
)
def test_angles_that_are_all_zero_are_unknown_and_a_roll_of_180_turns_the_yaw(given, meant):
    pitch, yaw, roll = given
    logs = (
        photo(gimbal("drone-dji", *given)),
        srt_log(cues(f"[rel_alt: 50] [gb_yaw: {yaw} gb_pitch: {pitch} gb_roll: {roll}]")),
        srt_log(cues(f"H 50.00m, F.PRY (1.0°, 2.0°, 3.0°), G.PRY ({pitch}°, {roll}°, {yaw}°)")),
        csv_log(f"OSD.flyTime,OSD.height,GIMBAL.pitch,GIMBAL.yaw,GIMBAL.roll\n1,50,{pitch},{yaw},{roll}\n"),
    )
    assert [pose(log.samples[0]) for log in logs] == [(50, *meant)] * 4
    assert all(bool(log.warnings) == (None in meant) for log in logs)


def test_a_photo_with_tags_that_we_do_not_know_says_so_only_when_asked_for_its_log():
    log = photo(attributes("Camera", Pitch=3, Yaw=120), Make="Acme")
    assert log.samples == [Sample()] and "DJI's, Autel's, Parrot's and Skydio's" in log.warnings[0]
    assert not read_photo(log.path, Heights())[0].warnings


def test_a_photos_clock_may_state_its_zone():
    xmp, clock = attributes("drone-skydio", Latitude=40.4, Longitude=-3.7), {"DateTimeOriginal": "2025:06:21 21:15:00"}
    zones = ({}, {"OffsetTimeOriginal": "+02:00"}, {"OffsetTimeOriginal": "+00:00"})
    assert [photo(xmp, **clock, **zone).samples[0].light for zone in zones] == [None, "day", "night"]


def degrees(width, focal_length):
    return pytest.approx(math.degrees(2 * math.atan(width / 2 / focal_length)), abs=0.05)


DJI_24 = {"Make": "DJI", "FocalLengthIn35mmFilm": 24}
FULL = {"ExifImageWidth": 4000, "ExifImageHeight": 3000}
CALIBRATED = attributes("drone-dji", CalibratedFocalLength=2900)
PARROT = elements("Camera", PerspectiveFocalLength="527/100")


@pytest.mark.parametrize(
    ("xmp", "size", "tags", "expected"),
    [  # The film's diagonal of 43.27 mm is that of 34.61 by 25.96.
        ("", (90, 60), DJI_24, degrees(36, 24)),
        ("", (80, 60), DJI_24, degrees(34.61, 24)),
        ("", (80, 45), DJI_24, degrees(34.61, 24)),
        ("", (60, 80), DJI_24 | FULL, degrees(25.96, 24)),
        ("", (80, 60), DJI_24 | {"Orientation": 6}, degrees(25.96, 24)),
        ("", (80, 60), DJI_24 | {"DigitalZoomRatio": 2.0}, degrees(34.61, 48)),
        ("", (80, 60), DJI_24 | {"DigitalZoomRatio": 0.0}, degrees(34.61, 24)),
        ("", (80, 60), DJI_24 | {"DigitalZoomRatio": 2.0, "Make": "Apple"}, None),
        ("", (60, 60), DJI_24 | FULL, None),
        (CALIBRATED, (80, 60), DJI_24 | FULL, degrees(4000, 2900)),
        (CALIBRATED, (80, 60), DJI_24 | {"ExifImageWidth": 80, "ExifImageHeight": 60}, degrees(34.61, 24)),
        (CALIBRATED, (80, 60), {}, None),
        (CALIBRATED + attributes(" drone-dji", CalibratedOpticalCenterX=2000), (80, 60), {}, degrees(4000, 2900)),
        (
            PARROT,
            (80, 60),
            FULL | {"FocalPlaneXResolution": 6003.2, "FocalPlaneResolutionUnit": 3},
            degrees(6.663, 5.27),
        ),
        (PARROT + elements("Camera", PrincipalPoint="3.24,2.43"), (80, 60), {}, degrees(6.48, 5.27)),
        (
            elements("drone-skydio", CalibratedFocalLength=elements("drone-skydio", X=2376.5)),
            (80, 60),
            FULL,
            degrees(4000, 2376.5),
        ),
    ],
)
def test_a_photos_field_of_view_survives_resizing_and_turning(xmp, size, tags, expected):
    log = photo(xmp, size, **tags)
    assert log.samples[0].hfov_deg == expected
    assert any("field of view" in warning for warning in log.warnings) == (expected is None)


@pytest.mark.parametrize(
    ("lens", "expected"),
    [
        ("[focal_len : 240] [dzoom_ratio: 10000, delta:0],", {"hfov_deg": degrees(34.61, 24)}),
        ("[focal_len : 480] [dzoom_ratio: 15000, delta:0],", {"hfov_deg": degrees(34.61, 72)}),
        ("[focal_len: 161.00] [dzoom_ratio: 2.00],", {"hfov_deg": degrees(34.61, 322)}),
        ("[focal_len: 0] [dzoom_ratio: 1.00]", {}),
        ("EV 0, DZOOM 2.000, D 3.10m", {"zoom": 2}),
    ],
)
def test_a_subtitles_field_of_view_includes_its_zoom(lens, expected):
    log = srt_log(cues("ISO 100, DZOOM 1.000", f"[iso: 100] {lens}"))
    assert [sample.conditions() for sample in log.samples] == [{}, expected] and not log.warnings


def test_an_upright_video_has_the_short_sides_field_of_view():
    video, log = make_video("a.mp4", [np.zeros((64, 36, 3), np.uint8)]), srt_log(cues("[iso: 1] [focal_len: 24.00]"))
    assert read_log(video).samples == read_log(log.path, video=video).samples
    assert column(video, "hfov_deg") == [degrees(34.61 * 9 / 16, 24)]


@pytest.mark.parametrize(("name", "yaw"), [("airdata_feet.csv", 30), ("litchi.csv", 30), ("one_line_gimbal.SRT", 33.5)])
def test_the_yaw_is_the_gimbals(name, yaw):
    assert column(LOGS / name, "yaw_deg") == [yaw] * 3


def test_djis_bare_columns_are_metres_but_another_unit_is_refused_by_name():
    text = "CUSTOM.dateTime,OSD.flyTime,OSD.height,OSD.heightMax,OSD.altitude,GIMBAL.pitch\n"
    text += "1970-01-01T00:00:00Z,0.0,40.0,99,640.0,-45.0\n2025-06-01T10:00:01Z,1.0,41.0,99,641.0,-45.0\n"
    assert csv_log(text).samples == [Sample(0, 40, -45), Sample(1, 41, -45)]
    for name in ("OSD.height [yd]", "height_above_takeoff"):
        with pytest.raises(InputError, match=f"{re.escape(name.lower())} has no unit"):
            csv_log(text.replace("OSD.height,", f"{name},"))
    with pytest.raises(InputError, match=r"line 2: gimbal\.pitch is too large"):
        csv_log(text.replace("-45.0", "-450"))


def test_a_value_that_cannot_be_read_is_named():
    log = srt_log(cues(*(f"[iso: 1] [rel_alt: {height}]" for height in ("12,5", "n/a", "1O.2", "1.2.3", "10ft"))))
    assert [sample.altitude_m for sample in log.samples] == [12.5, None, None, None, 3.048]
    assert log.warnings == ["line 11: the cue's height is no possible number, so it is unknown in 2 cues"]
    assert "GimbalPitchDegree" in photo(gimbal("drone-dji", "down", 1, 2)).warnings[0]
    assert "line 3 has no time" in csv_log("time(millisecond),OSD.height\n0,1\n,2\n").warnings[0]


def test_subtitles_without_cue_times_go_by_their_clock():
    text = "".join(f"{n}\n2025.06.01 12:00:0{n},{250 * n:03},000\n[iso : 100] [rel_alt: {n}]\n\n" for n in range(3))
    assert srt_log(text).samples == [Sample(0, 0), Sample(1.25, 1), Sample(2.5, 2)]
    with pytest.raises(InputError, match="neither cue times nor a clock"):
        srt_log(text.replace("2025.", ""))


def test_a_cue_with_damaged_times_lends_nothing_to_its_neighbour():
    log = srt_log(cues("[iso: 1]", "[rel_alt: 2]", "[rel_alt: 3]").replace("00:00:01,000 --> ", "?"))
    assert log.samples == [Sample(0), Sample(2, 3)] and "1 of its cues" in log.warnings[0]


PLACE = "[latitude: 48.57] [longitude: 9.57]"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.srt", f"1\n{PLACE}\n\n"),
        ("a.srt", f"{PLACE}\n\n" + cues(PLACE) + f"2\n00:00 -->\n{PLACE}"),
        ("a.srt", cues("[latitude: 48.57N] [longitude: 9.57E] [rel_alt: 48.57/9.57]")),
        *(
            ("a.csv", f"time(millisecond),OSD.height\n0,{cell}\n")
            for cell in ("48.57N", "48°57'", "48.57 9.57", '"48,570"')
        ),
        ("a.csv", "time(millisecond),OSD.height\n0,1,48.57,9.57\n"),
        ("a.csv", "48.57,9.57\n"),
    ],
)
def test_no_message_quotes_a_position(capsys, caplog, name, text):
    main(["telemetry", str(write(Path(name), text))])
    out, err = capsys.readouterr()
    assert name in err and not re.search("48|57", out + err + caplog.text)


def test_a_log_of_another_length_is_refused_until_an_offset_places_the_clip():
    log = srt_log(cues(*(f"[rel_alt: {second}]" for second in range(60))))
    for duration in (3, 50, 300):
        with pytest.raises(InputError, match=rf"a\.srt lasts 60.0 s and this video {duration}.0 s.*--offset"):
            Timeline(log, duration)
    assert [Timeline(log, duration).at(2).altitude_m for duration in (58, 60, 65, None)] == [2] * 4
    assert Timeline(log, 3, offset_s=20).at(2).altitude_m == 22


@pytest.mark.parametrize("end", ["", "\0\0\0"])
@pytest.mark.parametrize("lost", [2, 5, 20, 44])
def test_a_log_that_a_crash_cut_short_still_joins_but_not_a_shorter_video(lost, end):
    log = srt_log(cues(*(f"[rel_alt: {second}]" for second in range(12)))[:-lost] + end)
    assert [Timeline(log, 300).at(time).altitude_m for time in (2, 100)] == [2, None]
    with pytest.raises(InputError, match="--offset"):
        Timeline(log, 3)


def test_a_recording_that_outlasts_a_flight_log_joins_only_if_its_start_is_known():
    def flight(start):
        return csv_log(
            "time(millisecond),OSD.height,isVideo\n" + "".join(f"{t}000,{t},{int(t >= start)}\n" for t in range(9))
        )

    assert Timeline(flight(4), 60).at(1).altitude_m == 5
    with pytest.raises(InputError, match="--offset"):
        Timeline(flight(0), 60)


def test_numbers_are_interpolated_and_directions_go_the_short_way():
    first = Sample(0, 10, -90, "day", hfov_deg=70, yaw_deg=170, roll_deg=-179)
    second = Sample(1, 20, None, "night", hfov_deg=30, yaw_deg=-150, roll_deg=177)
    timeline = Timeline(Log(Path("a.srt"), [first, second]), 2)
    assert timeline.at(0.75) == Sample(0.75, 17.5, -90, "day", hfov_deg=40, yaw_deg=-160, roll_deg=178)
    assert (timeline.at(0), timeline.at(0.999), timeline.at(1.9)) == (first, second, second)


def test_nothing_is_interpolated_across_a_gap_or_a_joint():
    gap = Log(Path("a.srt"), [Sample(0, 10), Sample(9, 20)])
    assert [Timeline(gap, 10).at(time).altitude_m for time in (1, 4, 8)] == [10, None, 20]
    bodies = [
        f"2025-06-14 12:{clock} [rel_alt: {n}0]" for n, clock in enumerate(("10:00", "10:01", "30:00", "30:01"), 1)
    ]
    for text in (cues(*bodies), cues("[rel_alt: 10]", "[rel_alt: 20]") + cues("[rel_alt: 30]", "[rel_alt: 40]")):
        assert [Timeline(srt_log(text), 4).at(time).altitude_m for time in (0.5, 1.5, 2.5)] == [15, 20, 35]


def test_a_folder_gives_each_log_once_and_no_other_table(caplog):
    flight = (LOGS / "litchi.csv").read_text()
    for name in ("v10.MP4", "v10.srt", "v10.LRF", "v9.mp4", "v9.csv", "v2.SRT", "sub/p.JPG", "sub/p.DNG", "flight.csv"):
        write(Path("card", name), flight)
    write(Path("card/conditions.csv"), "file,altitude (m),gimbal_pitch\np.JPG,1,-2\n")
    write(Path("card/DJIFlightRecord_1.txt"), "")
    found = find_logs([Path("gone.srt"), Path("card"), Path("card/sub")])
    assert [path.name for path in found] == ["gone.srt", "flight.csv", "p.JPG", "v2.SRT", "v9.mp4", "v10.MP4"]
    assert "1 .dng" in caplog.text and "DJIFlightRecord_1.txt" in caplog.text
    with pytest.raises(InputError, match="empty holds no logs"):
        find_logs([write(Path("empty/notes.txt"), "").parent])


def test_no_break_spaces_do_not_hide_a_subtitles_values():
    path = LOGS / "one_line_gimbal.SRT"
    assert srt_log(re.sub(r"(?<=[HY]) ", "\xa0", path.read_text())).samples == read_log(path).samples


def test_the_command_prints_a_folder_and_gives_no_video_another_flights_times(capsys):
    make_photo(Path("card/stills/p.JPG"))
    write(Path("card/stills/p.DNG"), "")
    write(Path("card/bad.SRT"), cues("Hello there."))
    write(Path("card/v3.csv"), "time(millisecond),altitude(m),isTakingVideo\n0,7,0\n")
    for number, seconds in ((1, 2), (2, 9), (3, 0)):
        make_video(f"card/v{number}.MP4", np.zeros((20, 64, 96, 3), np.uint8))
        if seconds:
            write(Path(f"card/v{number}.SRT"), cues(*[f"[rel_alt: {number}0]"] * seconds))
    assert main(["telemetry", "card"]) == 2
    out, err = capsys.readouterr()
    assert [row[:3] for row in rows(out)] == [
        ["stills/p.JPG", "", 55.2],
        *(["v1.MP4", time, 10] for time in range(2)),
        *(["v2.SRT", time, 20] for time in range(9)),
        ["v3.csv", 0, 7],
    ]
    assert "1 .dng" in err and "bad.SRT is not" in err and "not those of v2.MP4" in err and "v1." not in err
