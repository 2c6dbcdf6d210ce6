import math

import numpy as np
import pytest
import torch
from detectron2.structures import Boxes, Instances
from toys import add_box, make_photo, options, save

from ndft.examples import ObjectCrops, WholeFrames
from ndft.predict import predict
from ndft.predictor import Predictor
from ndft.project import NDFT
from ndft.ranging import fit_ranging, zoom_for
from vantage.data.dataset import new_record
from vantage.engine.batches import Batches
from vantage.engine.phases import Phase
from vantage.errors import InputError
from vantage.footage.arguments import Footage
from vantage.models.jobs import Job

USUAL = "INPUT.RANGING.ALTITUDE_M 50 INPUT.RANGING.PITCH_DEG -90 INPUT.SCALE 1 INPUT.FRAME_SIZE [96,64]"


def config(text=""):
    return NDFT().load_config(Job("fast", opts=options(text)))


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
        ({"altitude_m": 100, "pitch_deg": 0}, 2),
        ({"altitude_m": 100, "pitch_deg": -0.1}, 2),
        ({"altitude_m": np.float32(50), "pitch_deg": np.int64(-150)}, 2),
        ({"altitude_m": -4, "pitch_deg": 20}, None),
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


class Bright(Predictor):
    """Boxes the bright pixels, and notes the sizes that it is shown."""

    def __init__(self, text=""):
        super().__init__(
            config(f"{USUAL} MODEL.ANCHOR_GENERATOR.SIZES [[32]] MODEL.CLASS_NAMES [a] MODEL.CATEGORY_IDS [1] {text}")
        )
        self.sizes = []

    def detect(self, image):
        self.sizes.append(image.shape[:2])
        rows, columns = np.nonzero(image[..., 0] > 127)
        boxes = [[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]] if len(rows) else []
        fields = {"scores": torch.ones(len(boxes)), "pred_classes": torch.zeros(len(boxes), dtype=torch.long)}
        return Instances(image.shape[:2], pred_boxes=Boxes(torch.tensor(boxes).float().view(-1, 4)), **fields)


@pytest.mark.parametrize(
    ("frame", "size", "largest"),
    [("[96,64]", (64, 96), 192), ("[96,64]", (640, 960), 512), ("[1600,900]", (900, 1600), 2400)],
    ids=["whole", "a large frame, tiled", "a usual frame that would be too large"],
)
def test_boxes_come_back_in_the_frames_own_pixels(frame, size, largest):
    image, predictor = np.zeros((*size, 3), np.uint8), Bright(f"INPUT.FRAME_SIZE {frame}")
    image[20:30, 40:60] = 255
    found = predictor(image, {"altitude_m": 100})
    assert found.pred_boxes.tensor.tolist() == [pytest.approx([40, 20, 60, 30], abs=1)]
    assert max(map(max, predictor.sizes)) <= largest < 1.5 * max(map(max, predictor.sizes))


def test_predict_takes_the_distance_from_tags_and_names_and_says_where_there_is_none(tmp_path, caplog):
    make_photo(tmp_path / "in" / "a.jpg", height="+25.00", pitch="-90.00")
    for name in ("0_100_90_0_00001.jpg", "0_100_90_0_1.jpg"):
        save(tmp_path / "in" / name, np.zeros((64, 96, 3), np.uint8))
    predict(predictor := Bright(), Footage([tmp_path / "in"], tmp_path / "out", drawn=False))
    assert sorted(predictor.sizes) == [(32, 48), (64, 96), (128, 192)]
    assert "1 of the 3 frames have no altitude" in caplog.text


def test_predict_doubts_altitudes_that_are_far_from_the_training_ones(tmp_path, caplog):
    make_photo(tmp_path / "a.jpg", height="+520.00")
    predict(Bright(), Footage([tmp_path / "a.jpg"], tmp_path / "out", drawn=False))
    assert "1 of the 1 frames are over 2.5 times" in caplog.text


@pytest.mark.parametrize("text", ["MAX_ZOOM 0", "PITCH_DEG 60", "DROPOUT 15", "ALTITUDE_M 0 INPUT.RANGING.PITCH_DEG 0"])
def test_impossible_settings_are_named(text):
    with pytest.raises(InputError, match=text.split()[0]):
        Bright(f"INPUT.RANGING.{text}")
