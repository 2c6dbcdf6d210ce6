"""Ultralytics' ONNX files. benchmarks/speed/parity.py compares real ones with its own predictor."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from toys import make_video
from yolo_graphs import DYNAMIC, Graph, colour_finder, constant, metadata, picture

from ndft.cli import main
from vantage.detect import load_detector
from vantage.errors import InputError
from vantage.models.onnx_model import OnnxModel

GREY = picture((128, 128))
EXPORTS = {
    "raw": {},
    "wide": {"shape": (1, 3, 96, 160), "imgsz": [96, 160]},
    "dynamic": {"shape": DYNAMIC},
    "batch of 3": {"shape": (3, 3, 128, 128), "batch": 3},
    "half": {"half": True},
    "end to end": {"selects": True},
    "end to end, dynamic": {"selects": True, "shape": DYNAMIC},
    "nms": {"selects": True, "end2end": False, "args": {"nms": True}},
}


def raw(*anchors):
    """A row for each anchor, into the columns that the network gives."""
    return np.pad(np.transpose(anchors), [(0, 0), (0, 336 - len(anchors))])


def selected(*boxes):
    return np.pad(boxes, [(0, 300 - len(boxes)), (0, 0)])


def rows(found):
    return np.column_stack([found.xyxy, found.confidence, found.class_id])


def found_by(output, **changes):
    return rows(load_detector(constant("m.onnx", output, stated=metadata(**changes)), scale=1)(GREY))


@pytest.fixture
def fed(monkeypatch):
    """The batches that the graph is given."""
    batches, run = [], OnnxModel.__call__
    monkeypatch.setattr(OnnxModel, "__call__", lambda self, given: batches.append(given["images"]) or run(self, given))
    return batches


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize("size", [(128, 128), (128, 75), (256, 180), (150, 256), (64, 48)])
def test_boxes_come_back_in_the_frames_pixels(export, size):
    red, green = (8, 16, 24, 40), (32, 8, 56, 24)
    found = load_detector(colour_finder("m.onnx", **EXPORTS[export]))(picture(size, red, green))
    assert list(found.data["class_name"]) == ["red", "green"]
    assert found.xyxy == pytest.approx(np.array([red, green]), abs=max(size) / 96)
    assert found.confidence == pytest.approx(0.9, abs=1e-3)


@pytest.mark.parametrize(
    ("export", "size", "shape", "corner"),
    [
        ("raw", (128, 75), (1, 3, 128, 128), (26, 0)),
        ("wide", (51, 96), (1, 3, 96, 160), (0, 54)),
        ("dynamic", (128, 75), (1, 3, 96, 128), (10, 0)),
        ("batch of 3", (128, 75), (3, 3, 128, 128), (26, 0)),
        ("end to end, dynamic", (128, 20), (1, 3, 128, 128), (54, 0)),  # 128×32 has only 84 anchors for its top 300
    ],
)
def test_the_graph_gets_rgb_from_0_to_1_centred_on_grey(fed, export, size, shape, corner):
    image = np.random.default_rng(0).integers(256, size=(size[1], size[0], 3), dtype=np.uint8)
    load_detector(colour_finder("m.onnx", **EXPORTS[export]), tiling=False)(image)
    expected = np.full(shape, 114.0)
    expected[0, :, corner[0] : corner[0] + size[1], corner[1] : corner[1] + size[0]] = np.moveaxis(image, 2, 0)
    np.testing.assert_allclose(fed[-1], expected / 255, atol=1e-6)


def test_a_model_of_one_channel_gets_the_brightness(fed):
    load_detector(constant("m.onnx", raw([0] * 6), (1, 1, 128, 128)), scale=1)(picture((128, 128), red=(0, 0, 9, 9)))
    assert fed[-1][0, 0, [0, 20], 0] * 255 == pytest.approx([90 + 0.299 * 150, 90], abs=0.5)


@pytest.mark.parametrize("export", EXPORTS)
def test_a_large_frame_is_tiled_at_the_scale_that_is_asked_for(export):
    red, green = (300, 41, 311, 50), (97, 200, 110, 213)
    detector = load_detector(colour_finder("m.onnx", **EXPORTS[export]), scale=4)
    found = detector(picture((640, 384) if export == "wide" else (512, 300), red, green))
    assert found.xyxy[np.argsort(found.class_id)] == pytest.approx(np.array([red, green]), abs=0.01)


@pytest.mark.parametrize(
    ("changes", "batches"),
    [({"end2end": True}, [5]), ({"args": {"nms": True}}, [1] * 5), ({"args": {"nms": True}, "batch": 2}, [2, 2, 1])],
)
def test_suppression_in_a_dynamic_graph_gets_no_more_images_than_it_was_traced_for(fed, changes, batches):
    detector = load_detector(colour_finder("m.onnx", DYNAMIC, True, **{"end2end": False} | changes)).detector
    assert len(detector(np.stack([GREY] * 5)).boxes) == 5
    assert [len(batch) for batch in fed[1:]] == batches


def test_raw_boxes_are_suppressed_within_their_best_class_above_an_overlap_of_0_7():
    output = raw(
        [54, 20, 40, 20, 0.8, 0],  # overlaps the next by 36/44
        [50, 20, 40, 20, 0.9, 0.85],
        [58, 20, 40, 20, 0.7, 0],  # by 32/48
        [50, 20, 40, 20, 0.1, 0.6],
        [20, 90, 10, 10, 0.002, 0],
        [60, 90, 10, 10, 0.0005, 0],
        [math.nan, 90, 10, 10, 0.95, 0],
    )
    expected = [
        [30, 10, 70, 30, 0.9, 0],
        [38, 10, 78, 30, 0.7, 0],
        [30, 10, 70, 30, 0.6, 1],
        [15, 85, 25, 95, 0.002, 0],
    ]
    assert found_by(output) == pytest.approx(np.array(expected))


def test_the_best_300_are_kept_however_many_copies_outscore_them():
    copies = [[64, 64, 50, 50, 0.99, 0]] * 1500
    apart = [[3 + 6 * (index % 20), 3 + 6 * (index // 20), 4, 4, 0.9 - index / 1000, 0] for index in range(400)]
    assert found_by(np.transpose(apart + copies))[:, 4] == pytest.approx([0.99, *(0.9 - np.arange(299) / 1000)])


def test_what_the_graph_has_selected_is_not_suppressed_again():
    boxes = [[30, 10, 70, 30, 0.9, 1], [31, 10, 71, 30, 0.8, 1]]
    assert found_by(selected(*boxes), end2end=True) == pytest.approx(np.array(boxes))


@pytest.mark.parametrize(("task", "more"), [("segment", 32), ("pose", 51)])
def test_masks_and_keypoints_are_not_taken_for_scores(task, more):
    expected = pytest.approx(np.array([[30, 10, 70, 30, 0.6, 1]]))
    assert found_by(raw([50, 20, 40, 20, 0.1, 0.6, *[5] * more]), task=task) == expected
    assert found_by(selected([30, 10, 70, 30, 0.6, 1, *[5] * more]), task=task, end2end=True) == expected


def test_a_rotated_box_gives_the_upright_one_around_it():
    angle = math.atan2(3, 4)  # so 50×10 spans 40 + 6 across, and 30 + 8 down
    expected = pytest.approx(np.array([[41, 45, 87, 83, 0.6, 1]]), abs=1e-4)
    assert found_by(raw([64, 64, 50, 10, 0.1, 0.6, angle]), task="obb") == expected
    assert found_by(selected([64, 64, 50, -10, 0.6, 1, angle]), task="obb", end2end=True) == expected
    assert not len(found_by(raw([0] * 7), task="obb"))


def test_rotated_boxes_side_by_side_are_two_objects_although_their_upright_boxes_overlap():
    anchors = (60, 60, 0.9, 0), (61, 61, 0.8, 0), (65, 55, 0.7, 0), (60, 60, 0, 0.6)  # along it, then beside it
    output = raw(*([x, y, 100, 6, *scores, math.pi / 4] for x, y, *scores in anchors))
    assert found_by(output, task="obb")[:, 4] == pytest.approx([0.9, 0.7, 0.6])


@pytest.mark.parametrize("names", [["a"], ["a", "b"]])
def test_yolov5_scores_are_the_product_of_objectness_and_class(names):
    output = np.zeros((3 * 336, 5 + len(names)))
    output[:2, :5], output[:2, -1] = [[50, 20, 40, 20, 0.8], [60, 20, 40, 20, 0.7]], 0.5  # they overlap by 0.6
    path = constant("m.onnx", output, stated={"stride": "32", "names": str(names)})
    assert rows(load_detector(path, scale=1)(GREY)) == pytest.approx(np.array([[30, 10, 70, 30, 0.4, len(names) - 1]]))


@pytest.mark.parametrize("output", [raw([50, 20, 40, 20, 0, 0.6]), selected([30, 10, 70, 30, 0.6, 1])])
def test_a_file_without_metadata_needs_its_classes(output):
    path = constant("m.onnx", output, stated={})
    with pytest.raises(InputError, match="--model-classes"):
        load_detector(path)
    found = load_detector(path, classes=["cat", "dog"], scale=1)(GREY)
    assert list(found.data["class_name"]) == ["dog"] and found.xyxy.tolist() == [[30, 10, 70, 30]]
    with pytest.raises(InputError, match=r"(but|only) 1 (classes )?are named"):
        load_detector(path, classes=["cat"])(GREY)


def test_stated_classes_replace_the_files_one_for_one():
    assert load_detector(colour_finder("m.onnx"), classes=["cat", "dog"]).classes == ["cat", "dog"]
    with pytest.raises(InputError, match="has 2 classes, but --model-classes lists 3"):
        load_detector("m.onnx", classes=["a", "b", "c"])


@pytest.mark.parametrize(
    ("output", "changes", "message"),
    [
        (raw([0] * 6), {"task": "classify"}, "'classify', which gives no boxes"),
        (raw([0] * 6), {"head": "RTDETRDecoder"}, "is an RT-DETR export"),
        (raw([0] * 6), {"head": None, "description": "Ultralytics rt-detr-l model"}, "is an RT-DETR export"),
        (selected([0.5, 0.5, 0.1, 0.1, 0.9, 1]), {}, "fractions of the image"),
        (np.full((300, 6), 0.5), {}, r"shape \(300, 6\)"),
        (np.ones((336, 7)), {}, r"shape \(336, 7\)"),
        (np.ones((2, 8, 8)), {}, "not a table of boxes"),
        (raw([9] * 9), {}, "scores for 5 classes, but 2 are named"),
        (raw([0] * 6), {"names": "open('made', 'w')"}, "'names' in its metadata"),
        (raw([0] * 6), {"names": {0: "a", 2: "b"}}, "'names' in its metadata"),
        (raw([0] * 6), {"names": "{0: 'a'"}, "'names' in its metadata"),
        (raw([0] * 6), {"imgsz": [640, 10**6]}, "'imgsz' in its metadata"),
        (raw([0] * 6), {"stride": 0}, "'stride' in its metadata"),
        (raw([0] * 6), {"args": [1]}, "'args' in its metadata"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(output, changes, message):
    with pytest.raises(InputError, match=rf"m\.onnx .*{message}"):
        found_by(output, **changes)
    assert not Path("made").exists()


@pytest.mark.parametrize("shape", [(1, 128, 128, 3), (1, 100)])
def test_a_graph_that_takes_no_images_with_channels_first_is_refused(shape):
    with pytest.raises(InputError, match="neither Vantage's export nor a YOLO detector"):
        load_detector(Graph().save("m.onnx", "pixels", shape, {}))


def test_predict_tracks_through_a_video(capsys):
    boxes = [(20 + 4 * step, 60, 60 + 4 * step, 100) for step in range(10)]
    make_video("flight.mp4", [picture((256, 160), red=box) for box in boxes])
    assert main(["predict", colour_finder("m.onnx"), "flight.mp4", "--track", "--output", "out"]) == 0
    assert "1 distinct object (1 red)" in capsys.readouterr().out
    found = json.loads(Path("out/detections.json").read_text())
    assert np.array([one["bbox"] for one in found]) == pytest.approx(np.array([[*b[:2], 40, 40] for b in boxes]), abs=2)


def test_eval_scores_it_under_the_datasets_names(coco):
    model = colour_finder("m.onnx", (1, 3, 64, 96), contrast=0.4, imgsz=[64, 96])  # above the toys' noise
    for renamed, expected in (("square=red", "bar=green"), 100), (("square=green", "bar=red"), 0):
        classes = [word for one in renamed for word in ("--class", one)]
        assert main(["eval", model, "--dataset", str(coco), *classes, "OUTPUT_DIR", f"out{expected}"]) == 0
        results = json.loads(Path(f"out{expected}/results.json").read_text())
        assert results["overall"]["AP50"] == pytest.approx(expected)
