import math

import numpy as np
import pytest
from toys import Blobs, add_box, make_photo, options, save

from ndft.examples import ObjectCrops, WholeFrames
from ndft.project import NDFT
from ndft.ranging import check_ranging, fit_ranging
from vantage.data.dataset import new_record
from vantage.detect import ModelSpec, Pipeline
from vantage.detect.predict import predict
from vantage.engine.batches import Batches
from vantage.engine.phases import Phase
from vantage.errors import InputError
from vantage.footage.arguments import Footage
from vantage.geometry import Camera
from vantage.geometry.ranging import Ranging
from vantage.models.jobs import Job

USUAL = "INPUT.RANGING.ALTITUDE_M 50 INPUT.RANGING.PITCH_DEG -90 INPUT.SCALE 1 INPUT.FRAME_SIZE [96,64]"


def config(text=""):
    return NDFT().load_config(Job("light-rcnn", opts=options(text)))


def zoom_for(cfg, conditions):
    ranging, camera = Ranging.from_config(cfg.INPUT.RANGING), Camera.of(conditions, (96, 64))
    return float(ranging.zoom(camera, camera.centre)) if ranging and ranging.knows(camera) else None


@pytest.mark.parametrize(
    ("conditions", "zoom"),
    [
        ({"altitude_m": 50, "pitch_deg": -90}, 1),
        ({"altitude_m": 100, "pitch_deg": -90}, 2),
        ({"altitude_m": 25.0, "pitch_deg": -30.0}, 1),
        ({"altitude_m": 25}, 0.5),
        ({"pitch_deg": -30}, 2),
        ({"altitude_m": 5000}, 2.5),
        ({"altitude_m": 3}, 0.4),
        ({"altitude_m": 100, "pitch_deg": 0}, 2.5),
        ({"altitude_m": np.float32(50), "pitch_deg": np.int64(-150)}, 2),
        ({"altitude_m": -4}, None),
        ({"altitude_m": math.nan, "pitch_deg": "side"}, None),
        ({"altitude": "high"}, None),
    ],
)
def test_zoom_is_the_distance_over_the_usual_one(conditions, zoom):
    assert zoom_for(config(USUAL), conditions) == (zoom and pytest.approx(zoom))


def flight(*frames):
    """One square a frame, from (altitude, its side)."""
    records = [new_record("unread.png", index, altitude_m=altitude) for index, (altitude, _) in enumerate(frames)]
    for record, (_, side) in zip(records, frames, strict=True):
        add_box(record, [10, 10, side, side], 0)
    return records


@pytest.mark.parametrize(
    ("frames", "usual"),
    [
        ([(20, 40), (80, 10)], 40),
        ([(50, 40), (51, 45)], 50.5),
        ([(20, 20), (80, 20)], None),
        ([(None, 40), (None, 10)], None),
        ([(None, 40), (None, 10), (30, 20)], None),
    ],
    ids=["boxes shrink", "one altitude", "boxes do not shrink", "no logs", "few logs"],
)
def test_ranging_stays_on_only_where_the_logs_fit_the_boxes(frames, usual):
    fit_ranging(cfg := config(), flight(*frames))
    assert (bool(usual), usual or 0) == (cfg.INPUT.RANGING.ENABLED, cfg.INPUT.RANGING.ALTITUDE_M)
    assert zoom_for(cfg, {"pitch_deg": -30}) is None  # training saw no pitch to compare it with


@pytest.mark.parametrize("kind", [ObjectCrops, WholeFrames])
def test_training_sees_far_objects_at_the_usual_size_and_some_as_they_are(tmp_path, kind):
    (record,) = flight((100, 10))
    save(tmp_path / "a.png", np.zeros((200, 200, 3), np.uint8))
    plain = "INPUT.OBJECT_CROP.ZOOM 1 INPUT.RANGING.JITTER 1 INPUT.OBJECT_CROP.SIZE 64 INPUT.OBJECT_CROP.ANYWHERE 0"
    examples = kind(config(f"{USUAL} {plain}"), [record | {"file_name": str(tmp_path / "a.png")}], [])
    sides = [one["instances"].gt_boxes.area().item() ** 0.5 for one in Batches(examples, [Phase("", 1)], 100, 0)(0)]
    assert set(sides) == {10, 20}
    assert 5 < sides.count(10) < 30


def test_a_lens_explains_boxes_that_the_heights_do_not():
    records = flight((20, 20), (80, 20))
    for record, hfov in zip(records, (90, 28.07), strict=True):  # focal lengths of 50 and 200
        record.update(width=100, height=100, conditions=record["conditions"] | {"hfov_deg": hfov})
    fit_ranging(cfg := config(), records)
    assert cfg.INPUT.RANGING.ENABLED and pytest.approx(100, abs=0.1) == cfg.INPUT.RANGING.FOCAL_PX


def test_the_zoom_has_no_jump_on_the_way_to_the_horizon():
    zooms = [zoom_for(config(USUAL), {"altitude_m": 20, "pitch_deg": pitch / 4}) for pitch in range(-360, 40)]
    assert np.diff(np.log2(zooms)).min() >= 0 and np.diff(np.log2(zooms)).max() < 0.13
    assert zooms[-1] == pytest.approx(0.4 / math.sin(math.radians(12)), rel=0.05)


def test_predict_takes_the_distance_from_tags_and_names_and_says_where_there_is_none(tmp_path, caplog):
    make_photo(tmp_path / "in" / "a.jpg", height="+25.00", pitch="-90.00")
    for name in ("0_100_90_0_00001.jpg", "0_100_90_0_1.jpg"):
        save(tmp_path / "in" / name, np.zeros((64, 96, 3), np.uint8))
    detector = Blobs(ranging=Ranging(50, -90), frame_size=(96, 64))
    predict(Pipeline(detector, scale=1), Footage([tmp_path / "in"], tmp_path / "out", drawn=False))
    assert sorted(detector.batches) == [(1, 32, 48), (1, 64, 96), (1, 128, 192)]
    assert "1 of the 3 frames have no altitude" in caplog.text


@pytest.mark.parametrize("text", ["MAX_ZOOM 0", "PITCH_DEG 60", "DROPOUT 15", "ALTITUDE_M 0 INPUT.RANGING.PITCH_DEG 0"])
def test_impossible_settings_are_named(text):
    with pytest.raises(InputError, match=text.split()[0]):
        check_ranging(cfg := config(f"{USUAL} MODEL.ANCHOR_GENERATOR.SIZES [[32]] INPUT.RANGING.{text}"))
        ModelSpec.from_config(cfg)
