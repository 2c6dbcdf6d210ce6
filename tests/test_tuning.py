"""`ndft tune`, and the file that it writes."""

import json
from pathlib import Path

import numpy as np
import pytest
from toys import Blobs, save, write

from ndft.cli import main
from vantage.detect import load_detector
from vantage.detect.tuning import tune_to_file
from vantage.errors import InputError
from vantage.geometry.ranging import Ranging


def flights(root, heights):
    """Squares that shrink with height."""
    images, boxes, rows = [], [], ["file,altitude_m"]
    for index, height in enumerate(heights):
        image, side = np.zeros((240, 320, 3), np.uint8), round(800 / height)
        for left in (20, 120, 220):
            image[30 : 30 + side, left : left + side] = 255
            boxes.append({"image_id": index, "category_id": 1, "bbox": [left, 30, side, side]})
        save(Path(root, f"val/{index}.png"), image)
        images.append({"id": index, "file_name": f"{index}.png", "width": 320, "height": 240})
        rows.append(f"val/{index}.png,{height}")
    document = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "car"}]}
    write(Path(root, "annotations/instances_val.json"), document)
    write(Path(root, "conditions.csv"), "\n".join(rows))
    return Path(root)


def tuned(detector, data):
    tune_to_file(detector, data, Path("tuned.json"), None, {"car": ["=blob"]}, 100)
    return json.loads(Path("tuned.json").read_text())


def test_ranging_is_adopted_where_the_labels_show_that_it_helps():
    narrow = {"sure": (12, 21), "seen": (12, 21), "frame_size": None}
    settings = tuned(Blobs(**narrow), flights("data", [25, 35, 50, 70, 100]))
    assert settings["ranging"] and settings["altitude_m"] == pytest.approx(50, abs=1)
    unseen = flights("other", [28, 90])
    for more, count in (({"tiling": False}, 0), ({"tuned": "tuned.json"}, 3)):
        detector = load_detector(Blobs(**narrow), rename={"car": ["=blob"]}, **more)
        assert [len(detector(unseen / f"val/{i}.png", {"altitude_m": h})) for i, h in enumerate((28, 90))] == [
            count
        ] * 2


def test_a_detector_that_copes_with_any_size_is_left_alone():
    settings = tuned(Blobs(frame_size=None), flights("data", [25, 35, 50, 70, 100]))
    assert (settings["scale"], settings["ranging"]) == (1, False)


def test_one_flight_does_not_turn_off_the_ranging_that_a_model_was_trained_with():
    settings = tuned(Blobs(sure=(12, 21), seen=(12, 21), ranging=Ranging(50, -90)), flights("data", [100] * 3))
    assert [settings[key] for key in ("ranging", "altitude_m", "pitch_deg", "scale")] == [True, 100, -90, 2]


def test_a_score_on_the_frames_that_were_tuned_on_says_so(trained, tmp_path):
    data, run = map(str, trained)
    assert main(["tune", run, data, "--output", "t.json", "--frames", "4"]) == 0
    assert main(["eval", run, "--dataset", data, "--tuned", "t.json", "OUTPUT_DIR", "scored"]) == 0
    results = json.loads(Path("scored/results.json").read_text())
    assert results["overall"]["AP50"] > 80 and "4 of these 12 frames" in results["warnings"][0]
    write(Path("mine.json"), "{}")
    assert main(["tune", run, data, "--output", "mine.json"]) == 2 and Path("mine.json").read_text() == "{}"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"scale": 2}, "expected the likes of"),
        ([], "expected the likes of"),
        ({"frame_size": [9, 9], "scale": 0}, "must be from"),
        ({"frame_size": [9, 9], "scale": 1, "altitud_m": 5}, "Did you mean altitude_m"),
        ({"frame_size": [9, 9], "scale": 1, "ranging": True}, "needs the usual altitude_m"),
        ({"format_version": 2}, "Upgrade Vantage"),
    ],
)
def test_a_faulty_file_is_named(content, message):
    with pytest.raises(InputError, match=f"t.json: .*{message}"):
        load_detector(Blobs(), tuned=write(Path("t.json"), content))
