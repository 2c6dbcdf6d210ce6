from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from toys import make_coco, make_photo, make_video, scene, write

from ndft.cli import main as ndft
from ndft.predictor import Predictor
from ndft.project import load_predictor
from vantage.cli import main as vantage
from vantage.data.condition_table import Row, apply_conditions, read_conditions, with_rows
from vantage.data.dataset import new_record
from vantage.data.folder import open_dataset
from vantage.data.names import FrameIndex
from vantage.data.nuisances import DEFAULT_NUISANCES, UNKNOWN, Nuisance
from vantage.detect import Pipeline
from vantage.detect.loading import open_detector
from vantage.errors import InputError
from vantage.geometry.ranging import Ranging
from viewseg.project import load_segmenter

FILES = ["train/north/a.jpg", "train/north/b.jpg", "train/south/a.jpg"]
CLEAN = """file,group,altitude_m,light,season
train/north,f1,12.5,day,winter
b.jpg,,1200.25,night,
south/a.jpg,f2,,,summer
"""
EXPECTED = [
    ("f1", {"altitude_m": 12.5, "light": "day", "season": "winter"}),
    ("f1", {"altitude_m": 1200.25, "light": "night", "season": "winter"}),
    ("f2", {"season": "summer"}),
]


def applied(tmp_path, text):
    records = [new_record(tmp_path / name, name) for name in FILES]
    warnings = apply_conditions(write(tmp_path / "conditions.csv", text), records)
    return [(record["group"], record["conditions"]) for record in records], warnings


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace("12.5", "12,5").replace("1200.25", "1.200,25"),
        CLEAN.replace("1200.25", '"1,200.25"'),
        CLEAN.replace("12.5", '"12,5"').replace("1200.25", '"1200,25"'),
        CLEAN.replace(",", "\t"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("file,group,altitude_m,light", "File, GROUP ,Altitude (m),Light").replace("day", "Day"),
        CLEAN.replace("b.jpg", "B.JPG").replace("south/a", "C:\\data\\train\\south\\a").replace("north,", "north/,"),
        "Flights, 2025\n\n" + CLEAN,
        CLEAN.replace("\n", "\n,,,,\n\n"),
        CLEAN.replace(",,,", ",n/a,N/A,").replace("12.5", "12.5 m"),
        CLEAN + CLEAN,
    ],
)
def test_a_resaved_file_gives_the_same_conditions(tmp_path, text):
    assert applied(tmp_path, text) == (EXPECTED, [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("night", "nite"), "line 3: light 'nite' is not day"),
        ("Title\n\n" + CLEAN.replace("12.5", "12.5ft"), "line 4: altitude_m '12.5ft' is not a number"),
        (CLEAN.replace("12.5", "12,5"), "line 2: 6 cells under 5 columns"),
        ('file,altitude_m\nb.jpg,"1,200"', "line 2: altitude_m.*decimals or thousands"),
        (CLEAN.replace("south/a", "a"), "line 4: 'a.jpg' could be"),
        (CLEAN + "b.jpg,,5,,", "line 5: altitude_m of 'b.jpg' contradicts line 3"),
        (CLEAN + ",f3,5,,", "line 5: the row names no file"),
        ("file,light\nnone.jpg,day", r"no row matches.*line 2"),
        ("file,light,Light\nb.jpg,day,day", "light more than once"),
        ("image,light\nb.jpg,day", "no header row"),
    ],
)
def test_what_is_not_understood_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        applied(tmp_path, text)


def test_a_row_that_matches_no_image_is_named_with_its_line(tmp_path):
    conditions, (warning,) = applied(tmp_path, CLEAN + "\ntrain/south/b.jpg,f9,,,\nwest/a.jpg,f9,,,\n")
    assert conditions == EXPECTED
    assert "line 6 ('train/south/b.jpg'), line 7 ('west/a.jpg')" in warning


def test_a_given_value_beats_an_estimate_even_from_a_folders_row(tmp_path):
    text = "file,light,view,estimated\nnorth,day,,\nb.jpg,night,bird,light view\n"
    assert applied(tmp_path, text)[0][1][1] == {"light": "day", "view": "bird"}


def test_text_that_looks_like_a_formula_is_written_as_text_and_read_back(tmp_path):
    rows = [Row("=a.jpg", {"group": "@SUM(1)", "pitch_deg": -90.0}, 2)]
    write(path := tmp_path / "conditions.csv", with_rows(path, rows))
    assert (tmp_path / "conditions.csv").read_text().splitlines()[1] == "'=a.jpg,'@SUM(1),-90"
    assert read_conditions(tmp_path / "conditions.csv") == rows


@given(st.integers(0, len(CLEAN)), st.text(',;\t\n"\0.-e1a/\\', max_size=8))
def test_a_damaged_file_gives_a_result_or_our_own_error(tmp_path_factory, at, noise):
    try:
        assert len(applied(tmp_path_factory.getbasetemp() / "damaged", CLEAN[:at] + noise + CLEAN[at:])[0]) == 3
    except InputError as error:
        assert "conditions.csv" in str(error)


@pytest.mark.parametrize(
    ("values", "classes"),
    [
        ([10, 11, 12, 48, 50, 52, 118, 120, 125], ("below 30", "30 to 100", "from 100")),
        ([-90] * 8 + [-45], ("below -70", "from -70")),
        ([0.1, 0.2], ("below 0.15", "from 0.15")),
        ([5, 5], ("5",)),
        (["Summer", "winter", "summer", None], ("Summer", "winter")),
        ([], ()),
    ],
)
def test_classes_come_from_the_values(values, classes):
    assert Nuisance("x", "x").fit({"x": value} for value in values).classes == classes


def test_named_values_merge_and_a_named_altitude_is_masked_by_zoom():
    season = Nuisance.from_config("season", {"COLUMN": "Month", "VALUES": {"cold": [12, 1], "warm": 7}}, "season")
    assert [season.label({"month": month}) for month in (1.0, 7.0, 4.0)] == [0, 1, UNKNOWN]
    altitude = DEFAULT_NUISANCES[0].fit([{"altitude": "low"}, {"altitude": "high"}])
    assert [altitude.label({"altitude": "low"}, zoom) for zoom in (1.05, 1.2)] == [1, UNKNOWN]


def test_any_column_is_a_nuisance_and_its_classes_are_saved_with_the_model(prepare, tmp_path, caplog):
    data = make_coco(tmp_path / "data", conditions=False)
    rows = (f"train_{index}.png,{('ir', 'rgb')[index % 2]},{index},day" for index in range(12))
    write(data / "conditions.csv", "file,camera,wind,light\n" + "\n".join(rows))
    trainer = prepare("NDFT.GAMMA.camera 0.1 NDFT.GAMMA.gusts 0.1 NUISANCES.gusts.COLUMN wind", dataset=data)
    trainer.train()
    assert list(trainer.cfg.NDFT.GAMMA) == ["camera", "gusts"]
    assert (trainer.cfg.NUISANCES.camera.CLASSES, trainer.cfg.NUISANCES.gusts.EDGES) == (["ir", "rgb"], [3.5, 7.5])
    assert "'weather' has only the class 'day'" in caplog.text
    assert "the group is unknown" in caplog.text  # the cheap checks ran
    with pytest.raises(InputError, match="Did you mean camera"):
        prepare("NDFT.GAMMA.camra 0.1", dataset=data)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("winter", '"winter'), "line 2: a quotation mark is never closed"),
        ("file;altitude_m\nb.jpg;60.5\nsouth;50,125", "line 3.*decimals or thousands"),
    ],
)
def test_a_stray_quote_or_a_mix_of_decimal_marks_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        applied(tmp_path, text)


@pytest.mark.parametrize("text", ["file;altitude_m\na;60.5", 'file,altitude_m\na,"60,5"', "file;altitude_m\na;60,5"])
def test_added_numbers_use_the_files_own_decimal_mark(tmp_path, text):
    write(path := write(tmp_path / "conditions.csv", text), with_rows(path, [Row("b", {"altitude_m": 50.125})]))
    assert [row.values["altitude_m"] for row in read_conditions(tmp_path / "conditions.csv")] == [60.5, 50.125]


@pytest.mark.parametrize(
    ("name", "path", "matches"),
    [
        ("day2/DJI_0001.jpg", "day1/DJI_0001.jpg", False),
        ("day2/DJI_0001.jpg", "images/DJI_0001.jpg", True),
        ("my photo 1.jpg", "images/ab12cd34-my_photo_1.jpg", True),
        ("images/site-v1.2_07.jpg", "train/site-v1-2_07_JPG.rf.9f.jpg", True),
    ],
)
def test_a_name_follows_its_image_into_an_export_but_not_into_another_flight(name, path, matches):
    assert FrameIndex([f"/data/{path}"], "/data").images(name) == [0] * matches


def test_a_group_is_one_in_any_letter_case(tmp_path):
    assert {group for group, _ in applied(tmp_path, "file,group\nnorth,Flight1\nsouth,flight1")[0]} == {"Flight1"}


def standard(conditions):
    return {key: round(conditions[key], 2) for key in ("altitude_m", "pitch_deg") if key in conditions}


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Altitude (ft),Pitch", "200,-60"),
        ("altitude [feet],Gimbal Pitch (°)", "200 ft,-60°"),
        ("Altitude,pitch_rad", "200ft,-1.047198"),
        ("Height AGL (cm),pitch_down_deg", "6096,60"),
        ("RelativeAltitude,GimbalPitchDegree", "+60.96,-60"),
        ("rel_alt,Off-nadir angle", "60.96,30"),
        ("width,height,altitude_m,pitch,gimbal_pitch", "640,512,60.96,4,-60"),
        ("latitude,flight,altitude_m,altitude_msl,pitch_deg", "48.1,3,60.96,660,-60"),
    ],
)
def test_a_header_says_what_its_column_is_and_in_which_unit(tmp_path, header, cells):
    (_, (_, conditions), _), _ = applied(tmp_path, f"File,{header}\nb.jpg,{cells}\n")
    assert standard(conditions) == {"altitude_m": 60.96, "pitch_deg": -60}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,pitch_deg\nnorth,0\nsouth,60", "line 3: pitch_deg '60' would look up.*pitch_down_deg"),
        ("file,pitch_deg\nnorth,-90\nb.jpg,-60\nsouth,90", "line 4: pitch_deg '90' would look up"),
        ("file,pitch_down_deg\nnorth,-60", "line 2: pitch_down_deg '-60' would look up"),
        ("file,pitch_deg\nnorth,-450", "line 2: pitch_deg '-450' is impossible"),
        ("file,altitde_m\nnorth,60", "Did you mean altitude_m"),
        ("file,altitude (furlongs)\nnorth,60", "Did you mean altitude_m"),
        ("file,pich\nnorth,-60", "Did you mean pitch_deg"),
        ("file,ligth\nnorth,day", "Did you mean light"),
        ("file,altitude_m,altitude_ft\nnorth,60,60", "line 2: altitude_m and altitude_ft disagree"),
    ],
)
def test_a_value_that_cannot_be_used_is_refused_by_name(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        applied(tmp_path, text)


def test_a_camera_that_does_look_up_keeps_its_pitch(tmp_path):
    assert standard(applied(tmp_path, "file,pitch_deg\nb.jpg,25\nnorth,-40\nsouth,-90")[0][1][1]) == {"pitch_deg": 25}
    text = with_rows(tmp_path / "new.csv", [Row("b.jpg", {"pitch_deg": 25.0})], ["pitch_deg"])
    assert standard(applied(tmp_path, text)[0][1][1]) == {"pitch_deg": 25}


@pytest.mark.parametrize(
    "given",
    [
        {"altitude_m": "110", "pitch_deg": " -45° "},
        {"altitude_m": np.int64(110), "pitch_deg": np.array([-45], "f4"), "light": None},
        {"Altitude (m)": torch.tensor(110.0), "pitch_down_deg": Decimal(45), "season": "winter"},
    ],
)
def test_python_callers_may_give_any_kind_of_number(trained, segmenter_run, given):
    image, plain = scene(np.random.default_rng(0))[0], {"altitude_m": 110, "pitch_deg": -45}
    detector, segmenter = open_detector(trained[1]), load_segmenter(segmenter_run[1])
    detector.spec = replace(detector.spec, ranging=Ranging(100, -90))
    scores = [Predictor(Pipeline(detector))(image, one).scores.tolist() for one in (given, plain, None)]
    assert scores[0] == scores[1] != scores[2]
    assert np.array_equal(segmenter(image, given), segmenter(image, plain))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"altitude_m": 110, "pitch_deg": 45}, "pitch_deg '45' would look up"),
        ({"altitud_m": 110, "pitch_deg": -45}, "Did you mean altitude_m"),
        ({"elevation": 110, "angle": 45}, "no use for elevation, angle"),
        ({"altitude_m": "high"}, "altitude_m 'high' is not a number"),
        ({"altitude_m": True}, "altitude_m 'True' is not a number"),
        ({"altitude_m": [80, 90]}, "altitude_m .* is not a number"),
        ((110, -45), "a mapping"),
    ],
)
def test_a_python_callers_mistake_is_named(trained, given, message):
    with pytest.raises(InputError, match=message):
        load_predictor(trained[1])(scene(np.random.default_rng(0))[0], given)


def test_datasets_predict_and_extract_resolve_conditions_alike(trained):
    make_photo(Path("site/images/a.jpg"))
    make_photo(Path("site/images/1_90_50_0_00001.jpg"))
    make_video("site/clip.mp4", [scene(np.random.default_rng(0))[0]])
    write(Path("site/classes.txt"), "car")
    table = "File;Altitude (ft);Pitch;Season;Latitude\na.jpg;200;;winter;48,12345\nclip.mp4;100;-30;;\n"
    write(Path("site/Conditions.CSV"), table)
    expected = [{"altitude_m": 90, "pitch_deg": -50}, {"altitude_m": 60.96, "pitch_deg": -74.5}]
    assert [standard(record["conditions"]) for record in open_dataset("site").records("train")] == expected
    assert ndft(["predict", str(trained[1]), "site", "--output", "out", "--no-draw"]) == 0
    assert Path("out/frames.csv").read_text().splitlines() == [
        "image_id,file,frame,time_s,altitude_m,pitch_deg,light,season,hfov_deg,yaw_deg,roll_deg",
        "0,clip.mp4,1,0,30.48,-30,,,,,",
        "1,images/1_90_50_0_00001.jpg,1,,90,-50,night,,,,",
        "2,images/a.jpg,2,,60.96,-74.5,day,winter,,,",
    ]
    assert vantage(["extract", "site/clip.mp4", "frames", "--set", "pitch_down_deg=80"]) == 0
    assert standard(read_conditions(Path("frames/conditions.csv"))[0].values) == {"altitude_m": 30.48, "pitch_deg": -80}
    write(Path("site/Conditions.CSV"), table.replace("200", "high"))
    assert ndft(["predict", str(trained[1]), "site", "--output", "other"]) == 2 and not Path("other").exists()


@pytest.mark.parametrize(
    ("header", "metres"),
    [
        ("Altitude (ft AGL)", 60.96),
        ("Altitude [m AGL]", 200),
        ("Height in feet above ground level", 60.96),
        ("AGL (m)", 200),
        ("OSD.height [ft]", 60.96),
        ("Altitude (ft MSL)", None),
    ],
)
def test_a_unit_may_stand_among_a_headers_words(tmp_path, header, metres):
    assert applied(tmp_path, f"file,{header}\nb.jpg,200")[0][1][1].get("altitude_m") == metres
