"""fields.yaml. The entries have the keys of SeaDronesSee's, which come in two forms or not at all."""

import json
import re

import pytest
from test_tool_layouts import IMAGE, coco, lay_out, yolo
from toys import write

from vantage.curation.survey import survey
from vantage.data.folder import open_dataset
from vantage.data.resolving import Resolver, Stated
from vantage.errors import InputError

PLACE = {"latitude": 47.672416, "gps_longitude_ref": 9.269057, "spot": "47.672416, 9.269057"}
ENTRIES = [
    {"meta": {"height_above_takeoff(meter)": 47.8, "gimbal_pitch(degrees)": 36.1} | PLACE, "source": {"video": "A"}},
    {"meta": {"altitude": 58.68, "gimbal_pitch": 90.0, "height(feet)": 100}, "source": "trinity"},
    {"meta": None},
]
RULES = """altitude_m: [meta.height_above_takeoff(meter), meta.altitude]
pitch_down_deg: meta.gimbal_pitch(degrees)
pitch_down_deg: meta.gimbal_pitch
group: source.video
"""
EXPECTED = [{"altitude_m": 47.8, "pitch_deg": -36.1}, {"altitude_m": 58.68, "pitch_deg": -90}, {}]


def sea(**more):
    names = ["a.jpg", "b.jpg", "c.jpg"]
    document = coco(*names)
    document["images"] = [image | entry for image, entry in zip(document["images"], ENTRIES, strict=True)]
    files = {f"train/{name}": IMAGE for name in names} | {"annotations/instances_train.json": document}
    return lay_out(files | {name.replace("_", "."): text for name, text in more.items()})


def conditions(root):
    return [record["conditions"] for record in open_dataset(root).records("train")]


def hints(root):
    return [warning for warning in survey(root)["warnings"] if "fields.yaml" in warning]


def test_only_the_fields_that_are_named_become_conditions():
    assert conditions(sea()) == [{}, {}, {}]
    assert "47.67" not in repr(open_dataset(sea()).records("train"))
    records = open_dataset(sea(fields_yaml=RULES)).records("train")
    assert [record["conditions"] for record in records] == EXPECTED
    assert records[0]["group"] == "A" and "47.67" not in repr(records)


def test_conditions_csv_beats_a_field_and_predict_finds_the_same():
    root = sea(fields_yaml=RULES, conditions_csv="file,altitude_m\nb.jpg,12")
    paths = sorted(root.glob("train/*"))
    expected = [EXPECTED[0], {"altitude_m": 12, "pitch_deg": -90}, {}]
    assert conditions(root) == list(map(Resolver(paths, Stated()).of_image, paths)) == expected


@pytest.mark.parametrize(
    ("rule", "cell", "expected"),
    [
        ("altitude_ft: Value", "200", {"altitude_m": 60.96}),
        ("altitude_m: value * -1", "-60,5", {"altitude_m": 60.5}),
        ("pitch_deg: value * 0.1", "-450", {"pitch_deg": -45}),
        ("off_nadir_deg: value", "30", {"pitch_deg": -60}),
        ("yaw_rad: value", "1,570796", {"yaw_deg": 90}),
        ("focal_px: value", "100", {"hfov_deg": 90}),  # half of the image's 200 pixels
        ("focal_35mm: value", "17,307 mm", {"hfov_deg": 90}),  # half of 4/5 of the film's diagonal, 43.267 mm
        ("focal_35mm: value", "0", {}),
        ("season: value", "winter", {"season": "winter"}),
    ],
)
def test_any_table_gives_conditions_in_the_stated_unit_and_sign(rule, cell, expected):
    files = {"logs/m.csv": f"Flight 3\nPic;Lat;Value\n\na.jpg;47,672416;{cell}", "classes.txt": "car"}
    root = lay_out(files | yolo("images/a.jpg") | {"fields.yaml": f"table: logs/m.csv\nfile: pic\n{rule}"})
    assert conditions(root) == [pytest.approx(expected, abs=0.002)]
    path = root / "images/a.jpg"
    assert Resolver([path], Stated()).of_image(path) == conditions(root)[0]


def test_the_lines_that_check_offers_work():
    root = sea(log_csv="Image,RelativeAltitude,Gimbal Pitch,GPS Altitude\nc.jpg,+20.5,-45,400")
    offered = hints(root)
    assert "`altitude_m: meta.height_above_takeoff(meter)`, if it is the height above take-off." in offered[0]
    assert "`pitch_down_deg: meta.gimbal_pitch(degrees)` if 0 is level" in offered[1]
    assert "altitude_ft for feet" in offered[2] and "`altitude_ft: meta.height(feet)`" in offered[4]
    assert len(offered) == 7 and not re.search(r"(?i)gps|latitude|47\.67", json.dumps(survey(root)))
    lines = [line for hint in offered for line in re.findall("`(.*?)`", hint) if not line.startswith("off_nadir")]
    write(root / "fields.yaml", "\n".join(dict.fromkeys(lines)))
    assert conditions(root) == [*EXPECTED[:2], {"altitude_m": 20.5, "pitch_deg": -45}]
    assert not hints(root)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("altitude: meta.altitude", "line 1: `altitude` states no unit"),
        ("\naltitude_m: meta.height(feet)", "line 2: .* different units"),
        ("pitch_deg: meta.gimbal_pitch", r"train\.json, image 1: .*would look up.*pitch_down_deg.*yaml, line 1"),
        ("altitude_m: meta.altitde", "line 1: no image or table has .* Did you mean meta.altitude"),
        ("altitude_m:", "line 1: expected a condition and its field"),
        ("table: gone.csv", "line 1: there is no file"),
        ("north: meta.latitude", "position"),
        ("altitude_m: meta.gps_longitude_ref", "position"),
        ("longitude: meta.altitude", "position"),
        ("group: meta.spot", "image 0: meta.spot holds a position"),
    ],
)
def test_a_doubtful_line_is_refused(rules, message):
    with pytest.raises(InputError, match=message) as refusal:
        conditions(sea(fields_yaml=rules))
    assert "47.67" not in str(refusal.value)
