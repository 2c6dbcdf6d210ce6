"""The files in logs/ are made up, in real dialects."""

import csv
import io
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from toys import make_photo, write

from vantage.cli import main
from vantage.errors import InputError
from vantage.telemetry import Heights, read_log
from vantage.telemetry.sun import light_at

LOGS = Path(__file__).parent / "logs"
NAMES = sorted(path.name for path in LOGS.iterdir() if path.name != "expected.csv")
CSV_LOGS = [name for name in NAMES if name.endswith(".csv")]


def rows(text):
    return [
        [file, *(x and float(x) for x in numbers), light]
        for file, *numbers, light in list(csv.reader(io.StringIO(text)))[1:]
    ]


def column(path, name, **heights):
    return [getattr(sample, name) for sample in read_log(path, Heights(**heights)).samples]


@pytest.mark.parametrize("name", NAMES)
def test_each_dialect_gives_the_expected_rows_and_no_position(capsys, name):
    assert main(["telemetry", str(LOGS / name)]) == 0
    out, err = capsys.readouterr()
    assert out.startswith("file,time_s,altitude_m,pitch_deg,light\n")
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
    assert light_at([time], 40.42, -3.70) == light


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
