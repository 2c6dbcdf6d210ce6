"""Any detector on any frame: views, merging, and the scale from the camera or from the pictures."""

import json
import math
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import supervision as sv
from toys import Blobs, make_coco, make_video, save, write

from ndft.cli import main
from vantage.detect import Found, Pipeline, load_detector
from vantage.detect.loading import is_hub_model
from vantage.detect.predict import predict
from vantage.errors import InputError
from vantage.footage.arguments import Footage
from vantage.geometry import Camera
from vantage.geometry.ranging import Ranging

USUAL = Ranging(height_m=50, pitch_deg=-90)


def picky(**spec):
    """Trained on squares of 16 pixels."""
    return Blobs(sure=(12, 21), seen=(7, 40), **spec)


def squares(size, side, count=12):
    image, columns = np.zeros((size[1], size[0], 3), np.uint8), math.ceil(math.sqrt(count))
    for index in range(count):
        left, top = (np.array([index % columns, index // columns]) + 0.25) * size // columns
        image[int(top) :, int(left) :][: round(side), : round(side)] = 255
    return image


def sure(found):
    return found[found.confidence > 0.5]


def test_a_large_frame_gives_each_object_once_and_whole_wherever_the_seams_fall():
    image, expected = np.zeros((1400, 2400, 3), np.uint8), []
    for index, left in enumerate(range(10, 2300, 97)):
        expected += [[left, top, left + side, top + side] for top, side in ((300 + 7 * index, 8), (640 + index, 80))]
    expected += [[300, 850, 650, 1200], [1120, 900, 1320, 1100]]  # larger than any tile's margin
    for left, top, right, bottom in expected:
        image[top:bottom, left:right] = 255
    found = Pipeline(detector := Blobs())(image)
    boxes, expected = (
        sorted(one, key=lambda box: (box[2] - box[0] > 99, box[1])) for one in (found.xyxy.tolist(), expected)
    )
    assert (
        len(boxes) == len(expected) and boxes[:-2] == expected[:-2] and np.allclose(boxes[-2:], expected[-2:], atol=8)
    )
    assert max(max(shape[1:]) for shape in detector.batches) < 700 and max(shape[0] for shape in detector.batches) > 1
    assert len(Pipeline(Blobs(), tiling=False)(image)) == len(expected) - 2


@pytest.mark.parametrize(
    ("size", "side", "count"),
    [((1920, 1440), 96, 12), ((1920, 1440), 16, 200), ((160, 120), 8, 12), ((160, 120), 16, 9), ((1920, 1440), 40, 40)],
    ids=["the same view in more pixels", "more ground", "the same view in fewer pixels", "a tile", "neither"],
)
def test_a_frame_of_another_size_is_run_at_the_scale_of_its_objects(size, side, count):
    found = sure(Pipeline(picky())(squares(size, side, count)))
    assert len(found) == count
    assert np.median(found.xyxy[:, 2] - found.xyxy[:, 0]) == pytest.approx(side, rel=0.15)


def test_an_ordinary_frame_costs_one_pass():
    assert len(sure(Pipeline(detector := picky(ranging=USUAL))(squares((320, 240), 8), {"altitude_m": 100}))) == 12
    assert detector.batches == [(1, 480, 640)]


def test_with_both_lenses_known_the_camera_decides_without_a_search():
    detector = picky(ranging=replace(USUAL, focal_px=160))
    conditions = {"altitude_m": 100, "pitch_deg": -90, "hfov_deg": 53.13}  # a focal length of 1920
    assert len(sure(Pipeline(detector)(squares((1920, 1440), 96), conditions))) == 12
    assert detector.batches == [(1, 240, 320)]


def oblique(camera, rows):
    """In each of those rows, squares as large as one of 5 m would look. Under `USUAL` with 160 they are 16 pixels."""
    image = np.zeros((camera.size[1], camera.size[0], 3), np.uint8)
    for index, row in enumerate(rows):
        half = round(2.5 / float(camera.metres_per_pixel([0, row])))
        for column in range(150 + 37 * (index % 2), camera.size[0] - 150, 300):
            image[row - half : row + half, column - half : column + half] = 255
    return image


def test_an_oblique_frame_is_scaled_row_by_row_and_its_sky_is_skipped():
    conditions = {"altitude_m": 30, "pitch_deg": -15, "hfov_deg": 90}
    camera = Camera.of(conditions, (1600, 1200))  # the horizon is at row 386
    image = oblique(camera, (560, 680, 850, 1100))
    count = cv2.connectedComponents(image[..., 0])[0] - 1
    image[100:130, 700:730] = 255  # the moon
    pipeline = Pipeline(picky(ranging=replace(USUAL, focal_px=160)))
    found = sure(pipeline(image, conditions))
    assert len(found) == count == 20 and found.xyxy[:, 1].min() > 386
    assert all(len(sure(Pipeline(picky(), scale)(image))) < count for scale in (0.1, 0.14, 0.2, 0.28, 0.4, 0.56))


def run_folder(detector, frames, **options):
    """From images and their conditions to the number of sure boxes in each."""
    columns = sorted({key for _, conditions in frames for key in conditions})
    rows = [["file", *columns]] + [[f"{i}.png", *(str(c[key]) for key in columns)] for i, (_, c) in enumerate(frames)]
    for index, (image, _) in enumerate(frames):
        save(Path(f"in/{index}.png"), image)
    if columns:
        write(Path("in/conditions.csv"), "\n".join(map(",".join, rows)))
    predict(Pipeline(detector, **options), Footage(["in"], Path("out"), drawn=False))
    ids = [one["image_id"] for one in json.loads(Path("out/detections.json").read_text()) if one["score"] > 0.5]
    return np.bincount(ids, minlength=len(frames)).tolist()


HEIGHTS = [25, 30, 36, 43, 50, 60, 72, 85, 100]


@pytest.mark.parametrize(
    ("added", "zoom", "said"), [(0, 1, None), (400, 1, "m lower than the logged"), (0, 2, "suit a scale of 0.")]
)
def test_heights_above_the_sea_and_an_unlogged_zoom_are_found_and_said(caplog, added, zoom, said):
    caplog.set_level("INFO", "vantage")
    frames = [(squares((320, 240), zoom * 800 / h, 4), {"altitude_m": h + added}) for h in HEIGHTS * 8]
    assert run_folder(picky(ranging=USUAL), frames) == [4] * len(frames)
    assert said in caplog.text if said else "the pictures" not in caplog.text


@pytest.mark.parametrize(
    "narrowed", [lambda one: Pipeline(one, only=["b"]), lambda one: load_detector(one, rename={"b": []})]
)
def test_the_classes_that_are_not_wanted_still_show_the_scale(narrowed):
    frames = [squares((1280, 960), 64)]
    on_clip = narrowed(picky()).for_clip(frames)
    assert len(on_clip(frames[0])) == 0 and "suit a scale of 0.25" in on_clip.notes[0]


def test_a_few_false_boxes_in_many_pixels_do_not_outweigh_as_many_true_ones():
    image = squares((1280, 960), 64, 4)
    image[900:916, np.arange(1280) % 320 < 16] = 255  # specks that pass for objects when the frame is not shrunk
    assert sure(Pipeline(picky())(image)).area.tolist() == [64 * 64] * 4


def test_a_stated_scale_is_used_and_nothing_is_searched():
    assert run_folder(detector := picky(), [(squares((320, 240), 32), {})] * 3, scale=0.25) == [0] * 3
    assert detector.batches == [(1, 60, 80)] * 3


def test_a_frame_that_the_search_ran_is_not_run_again():
    assert run_folder(detector := picky(), [(squares((320, 240), 16), {})]) == [12]
    assert detector.batches.count((1, 240, 320)) == 1


def test_each_size_in_a_folder_gets_its_own_scale():
    assert run_folder(picky(), [(squares((320, 240), 16), {}), (squares((1280, 960), 64), {})] * 2) == [12] * 4


def test_stills_without_logs_are_run_at_three_scales_and_each_object_comes_once():
    run_folder(picky(ranging=USUAL), [(squares((320, 240), side, 4), {}) for side in (10, 16, 16, 26) * 2])
    found = json.loads(Path("out/detections.json").read_text())
    assert np.bincount([one["image_id"] for one in found]).tolist() == [4] * 8
    assert [one["bbox"][2] for one in found[:16:4]] == pytest.approx([10, 16, 16, 26], abs=2)
    assert found[0]["score"] == pytest.approx((0 + 0.4 + 0.9) / 3, abs=1e-3)  # unseen, seen and sure as it grows


def test_a_logged_zoom_counts_though_the_training_lens_is_unknown():
    lenses = [(math.degrees(2 * math.atan(0.5 / zoom)), zoom) for zoom in (1, 1, 1.4, 2, 2.8, 4)]
    frames = [(squares((320, 240), 16 * zoom, 4), {"altitude_m": 50, "hfov_deg": hfov}) for hfov, zoom in lenses]
    assert run_folder(picky(ranging=USUAL), frames) == [4] * 6


def test_a_level_pitch_that_the_pictures_contradict_does_not_hide_half_the_frame():
    frames = [(squares((320, 240), 16), {"altitude_m": 50, "pitch_deg": 0, "hfov_deg": 90})] * 4
    assert run_folder(picky(ranging=replace(USUAL, focal_px=160)), frames) == [12] * 4


def test_a_video_is_judged_by_frames_from_all_along_it():
    video = make_video("a.mp4", [squares((960, 720), 48, 12)[:, :, :] * (index > 8) for index in range(24)])
    assert predict(Pipeline(picky()), Footage([video], Path("out"), drawn=False)).objects == {"=blob": 12 * 15}


def yolo(image, blobs=None):
    """Someone's function, which fits any image into 640 pixels as YOLO's tools do."""
    scale = 640 / max(image.shape)
    boxes, scores, labels = picky().detect(cv2.resize(image, None, fx=scale, fy=scale))
    names = {"class_name": np.array(["car"] * len(boxes))}
    return sv.Detections(boxes / scale, confidence=scores, class_id=labels.astype(int) + 2, data=names)


def test_a_function_gets_whole_frames_while_they_suit_it_and_tiles_when_they_do_not():
    image, detector = squares((1920, 1080), 48), load_detector(yolo)
    assert np.allclose(detector(image).xyxy, yolo(image).xyxy) and len(sure(yolo(image))) == 12
    image = squares((2560, 1440), 16, 60)
    found = sure(detector(image))
    assert len(sure(yolo(image))) == 0 and len(found) == 60
    assert set(found.class_id) == {2} and set(found["class_name"]) == {"car"} and detector.classes[2] == "car"


def test_a_functions_detections_are_tracked_and_written():
    video = make_video("a.mp4", [np.roll(squares((640, 480), 16, 4), 2 * index, axis=1) for index in range(8)])
    assert predict(load_detector(yolo), Footage([video], Path("out")), tracker="botsort").objects == {"car": 4}
    assert json.loads(Path("out/detections.json").read_text())[0]["category_name"] == "car"


def test_noise_that_grows_with_the_pixels_is_not_taken_for_a_better_scale():
    class Noise(Blobs):
        def __call__(self, images, told):
            corners = np.random.default_rng(len(self.batches)).uniform(0, 300, (len(images), 9, 2))
            self.batches.append(images.shape)
            return Found.padded([(np.hstack([one, one + 12]), [0.9] * 9, [0] * 9) for one in corners])

    assert len(Pipeline(Noise(frame_size=None, scale=0))(np.zeros((1500, 2000, 3), np.uint8))) == 9


def test_classes_can_be_merged_and_an_object_that_was_offered_as_both_counts_once():
    def both(image):
        boxes = np.array([[10, 10, 30, 30], [11, 10, 30, 30], [50, 50, 60, 60], [70, 10, 80, 20]], float)
        return sv.Detections(boxes, confidence=np.array([0.7, 0.8, 0.9, 0.6]), class_id=np.array([0, 1, 2, 3]))

    names, rename = ["car", "truck", "kite", "person"], {"Vehicle": ["CAR", "truck"], "person": []}
    found = load_detector(both, classes=names, rename=rename, tiling=False)(np.zeros((99, 99, 3), np.uint8))
    assert found["class_name"].tolist() == ["Vehicle", "person"] and found.xyxy[:, 0].tolist() == [11, 70]
    with pytest.raises(InputError, match="Did you mean truck"):
        load_detector(both, classes=names, rename={"Vehicle": ["truk"]})


def test_eval_maps_the_models_classes_and_the_datasets_in_one_option(trained, tmp_path):
    for path in make_coco(tmp_path / "data").rglob("*.json"):
        path.write_text(path.read_text().replace("square", "box").replace("bar", "plank"))
    command = ["eval", str(trained[1]), "--dataset", "data", "OUTPUT_DIR", "scored"]
    assert main(command) == 2
    assert main([*command, "--class", "box=square", "--class", "long=bar,plank"]) == 0
    scores = json.loads(Path("scored/results.json").read_text())["overall"]["classes"]
    assert list(scores) == ["box", "long"] and min(one["AP50"] for one in scores.values()) > 80


def test_a_trained_model_scores_as_well_on_larger_frames_and_the_results_say_why(trained, tmp_path):
    scores = []
    for zoom in (1, 4):
        data = make_coco(tmp_path / str(zoom), zoom=zoom)
        assert main(["eval", str(trained[1]), "--dataset", str(data), "OUTPUT_DIR", f"scored{zoom}"]) == 0
        scores.append(json.loads(Path(f"scored{zoom}/results.json").read_text()))
    assert scores[1]["overall"]["AP"] == pytest.approx(scores[0]["overall"]["AP"], abs=0.1)
    assert any("scale of 0.25" in warning for warning in scores[1]["warnings"])


@pytest.mark.parametrize("returned", [None, [[0, 0, 5, 5]]])
def test_a_function_that_returns_something_else_is_named(returned):
    with pytest.raises(InputError, match="supervision's Detections"):
        load_detector(lambda image: returned)(np.zeros((9, 9, 3), np.uint8))


def test_a_mistyped_path_is_not_taken_for_a_name_on_the_hub():
    Path("models").mkdir()
    assert is_hub_model("facebook/detr-resnet-50")
    assert not any(map(is_hub_model, ("models/best", "output/fast", "gone/best.onnx", "a/b/c", "best", "./a", "../a")))
