from collections import Counter

import numpy as np
import pytest
from toys import add_box, options, save

from ndft.anchors import fit_geometry
from ndft.examples import ObjectCrops, WholeFrames
from ndft.modeling.ignoring import IGNORE
from ndft.project import NDFT
from vantage.data.dataset import new_record
from vantage.data.nuisances import Nuisance
from vantage.detect import ModelSpec
from vantage.engine.batches import Batches
from vantage.engine.phases import Phase
from vantage.models.jobs import Job


def config(text="", preset="light-rcnn"):
    return NDFT().load_config(Job(preset, opts=options(f"INPUT.OBJECT_CROP.ZOOM 1.2 {text}")))


def painted(path, *boxes, **conditions):
    """A black frame whose labelled boxes are white."""
    pixels, record = np.zeros((300, 400, 3), np.uint8), new_record(path, 0, **conditions)
    for label, (x, y, w, h) in boxes:
        pixels[y : y + h, x : x + w] = 255
        add_box(record, [x, y, w, h], label)
    save(path, pixels)
    return record


def drawn(examples, count):
    batches = Batches(examples, [Phase("train", 1)], count, seed=0)
    return batches(0)


@pytest.mark.parametrize(
    ("kind", "cfg"),
    [
        (ObjectCrops, ("INPUT.SCALE 1.5 INPUT.OBJECT_CROP.SIZE 96 INPUT.OBJECT_CROP.ANYWHERE 0",)),
        (ObjectCrops, ("INPUT.SCALE 0.5 INPUT.OBJECT_CROP.SIZE 160 INPUT.RANDOM_FLIP vertical",)),
        (WholeFrames, ("INPUT.MIN_SIZE_TRAIN (150,450)", "baseline")),
    ],
)
def test_boxes_follow_the_pixels(tmp_path, kind, cfg):
    record = painted(tmp_path / "a.png", (0, (330, 40, 30, 20)))
    lefts = set()
    for example in drawn(kind(config(*cfg), [record], []), 30):
        rows, columns = np.nonzero(example["image"][0].numpy() > 127)
        if len(rows):
            white = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
            assert example["instances"].gt_boxes.tensor.tolist() == [pytest.approx(white, abs=1)]
            lefts.add(white[0])
    assert len(lefts) > 3


def test_crops_favour_rare_classes_and_ignore_slivers(tmp_path):
    crowd = [(0, (10 + 12 * (index % 10), 10 + 12 * (index // 10), 10, 10)) for index in range(100)]
    records = [painted(tmp_path / "a.png", *crowd), painted(tmp_path / "b.png", (1, (50, 50, 10, 10)))]
    examples = drawn(
        ObjectCrops(config("INPUT.SCALE 1 INPUT.OBJECT_CROP.SIZE 64 INPUT.OBJECT_CROP.ANYWHERE 0"), records, []), 103
    )
    holding = Counter(label for example in examples for label in set(example["instances"].gt_classes.tolist()))
    assert holding[1] > 20  # 1 in 101 objects
    assert holding[IGNORE] > 0
    for instances in (example["instances"] for example in examples):
        assert (instances.gt_boxes.area()[instances.gt_classes >= 0] >= 0.4 * (10 / 1.21) ** 2).all()


def test_zooming_in_moves_the_altitude_label(tmp_path):
    record = painted(tmp_path / "a.png", (0, (200, 150, 40, 40)), altitude_m=100.0)
    altitude = Nuisance("altitude", "altitude_m", ("low", "high"), (100,))
    cfg = config("INPUT.SCALE 1 INPUT.OBJECT_CROP.SIZE 128 INPUT.OBJECT_CROP.ANYWHERE 0")
    examples = drawn(ObjectCrops(cfg, [record], [altitude]), 40)
    sides = [(example["instances"].gt_boxes.area().item() ** 0.5, *example["nuisances"]) for example in examples]
    assert {label for side, label in sides if side > 41} == {0}
    assert {label for side, label in sides if side < 39} == {1}


def test_frames_without_boxes_are_drawn(tmp_path):
    records = [painted(tmp_path / "a.png", (0, (9, 9, 9, 9))), painted(tmp_path / "b.png")]
    cfg = config("INPUT.MIN_SIZE_TRAIN 60", "baseline")
    assert not cfg.DATALOADER.FILTER_EMPTY_ANNOTATIONS
    assert sorted(len(example["instances"]) for example in drawn(WholeFrames(cfg, records, []), 4)) == [0, 0, 1, 1]


def fitted(frame, *sides, preset="light-rcnn"):
    record = new_record("unread.jpg", 0) | {"width": frame, "height": frame * 9 // 16}
    for label, side in enumerate(sides):
        for factor in np.linspace(0.8, 1.2, 20):
            add_box(record, [0, 0, side * factor, side * factor], label)
    cfg = config("INPUT.RANGING.ENABLED False", preset)
    cfg.INPUT.FRAME_SIZE = [record["width"], record["height"]]
    fit_geometry(cfg, [record])
    return cfg


@pytest.mark.parametrize(
    ("frame", "sides", "scale", "levels"),
    [(640, (14, 60), 1.0, 3), (1920, (400,), 0.267, 3), (1920, (12, 400), 1.0, 5), (640, (6,), 1.98, 3)],
    ids=["thermal people and cars", "trucks", "people and trucks", "specks"],
)
def test_geometry_suits_the_boxes(frame, sides, scale, levels):
    cfg = fitted(frame, *sides)
    anchors = np.ravel(cfg.MODEL.ANCHOR_GENERATOR.SIZES)
    assert (cfg.INPUT.SCALE, len(cfg.MODEL.RPN.IN_FEATURES), len(anchors)) == (scale, levels, levels)
    for side in sides:
        assert np.abs(np.log2(anchors / (side * scale))).min() < 0.6
        assert side * scale <= cfg.INPUT.OBJECT_CROP.SIZE


@pytest.mark.parametrize(
    ("frame", "sides", "scale", "misses_large"),
    [
        (640, (12, 60), 1.0, False),
        (640, (200,), 0.5, False),
        (1920, (20, 200), 0.5, False),
        (1920, (12, 400), 0.794, True),
    ],
    ids=["thermal people and cars", "near cars", "people and cars", "people and trucks"],
)
def test_fast_shrinks_large_objects_and_never_grows_its_crop(frame, sides, scale, misses_large):
    cfg = fitted(frame, *sides, preset="fast")
    assert (cfg.INPUT.SCALE, ModelSpec.from_config(cfg).misses_large) == (scale, misses_large)
    assert cfg.INPUT.OBJECT_CROP.SIZE <= 128 and cfg.MODEL.RPN.IN_FEATURES == ["p2", "p3", "p4"]


def test_the_geometry_is_that_of_the_boxes_after_ranging():
    records = [new_record("unread.jpg", 0, altitude_m=height) | {"width": 512, "height": 512} for height in (25, 100)]
    for record, side in zip(records, (28, 7), strict=True):
        add_box(record, [0, 0, side, side], 0)
    cfg = config("INPUT.FRAME_SIZE [512,512] INPUT.RANGING.ALTITUDE_M 50", "fast")
    fit_geometry(cfg, records)
    assert (cfg.INPUT.SCALE, cfg.INPUT.OBJECT_SIZES) == (1, [14, 14])
