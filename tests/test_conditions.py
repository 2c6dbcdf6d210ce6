import pytest
from hypothesis import given
from hypothesis import strategies as st
from toys import make_coco, write

from vantage.data.conditions import Row, apply_conditions, extend_conditions, read_conditions
from vantage.data.dataset import new_record
from vantage.data.names import FrameIndex
from vantage.data.nuisances import DEFAULT_NUISANCES, UNKNOWN, Nuisance
from vantage.errors import InputError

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
    extend_conditions(tmp_path / "conditions.csv", rows)
    assert (tmp_path / "conditions.csv").read_text().splitlines()[1] == "'=a.jpg,'@SUM(1),-90"
    assert read_conditions(tmp_path / "conditions.csv") == rows


@given(st.integers(0, len(CLEAN)), st.text(',;\t\n"\0.-e1a/\\', max_size=8))
def test_a_damaged_file_gives_a_result_or_our_own_error(tmp_path_factory, at, noise):
    try:
        assert len(applied(tmp_path_factory.getbasetemp(), CLEAN[:at] + noise + CLEAN[at:])[0]) == 3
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
    extend_conditions(write(tmp_path / "conditions.csv", text), [Row("b", {"altitude_m": 50.125})])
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
