import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import supervision as sv
from PIL import Image

from ndft.cli import main
from vantage.detect.drawing import draw


def predict(model, *arguments):
    return main(["predict", str(model), *map(str, arguments)])


def detections(folder):
    return json.loads((Path(folder) / "detections.json").read_text())


def test_the_checkpoint_alone_gives_the_boxes_that_evaluation_scored(trained, tmp_path):
    data, run = trained
    shutil.copy(run / "model_final.pth", "alone.pth")
    assert predict("alone.pth", data / "val", "--output", "out") == 0
    assert predict("alone.pth", data / "val", "--output", "strict", "--threshold", 1) == 0

    def entries(folder):
        return sorted((e["file_name"], e["category_id"], e["bbox"], e["score"]) for e in detections(folder))

    assert entries("out") == entries("strict") == entries(run / "inference")
    assert {entry["category_id"] for entry in detections("out")} == {3, 7}
    for source in (data / "val").iterdir():
        before, after = (np.asarray(Image.open(path)) for path in (source, tmp_path / "out" / source.name))
        assert before.shape == after.shape and (before != after).any()


def test_namesakes_get_their_own_outputs_and_a_corrupt_file_is_skipped(trained, tmp_path, capsys):
    data, run = trained
    for folder in ("a", "b"):
        (tmp_path / folder).mkdir()
        shutil.copy(data / "val/val_0.png", f"{folder}/x.png")
    Path("a/broken.jpg").write_bytes(b"not an image")
    assert predict(run, "a", "b/x.png", "--output", "out") == 2
    assert "broken.jpg" in capsys.readouterr().err
    assert sorted(map(str, Path("out").rglob("*.png"))) == ["out/a/x.png", "out/b/x.png"]
    assert len({(entry["image_id"], entry["file_name"]) for entry in detections("out")}) == 2


@pytest.mark.parametrize("output", ["photos", "originals"])
def test_images_that_it_did_not_draw_are_never_overwritten(trained, output):
    data, run = trained
    for folder in ("photos", "originals"):
        shutil.copytree(data / "val", folder)
    assert predict(run, "photos", "--output", output) == 2
    assert Path(output, "val_0.png").read_bytes() == (data / "val/val_0.png").read_bytes()


def test_a_second_job_does_not_take_the_firsts_drawings_as_input(trained):
    data, run = trained
    Path("photos").mkdir()
    shutil.copy(data / "val/val_0.png", "photos")
    assert [predict(run, "photos", "--output", "photos/found") for _ in range(2)] == [0, 0]
    assert {entry["file_name"] for entry in detections("photos/found")} == {"val_0.png"}


def test_boxes_are_drawn_where_they_are_and_class_names_stay_text():
    found = sv.Detections(np.array([[150.0, 100, 250, 180]]), confidence=np.ones(1), class_id=np.zeros(1, int))
    drawn = draw(np.zeros((200, 300, 3), np.uint8), found, [r"$\notacommand$"])
    assert drawn[150, 249:251].max() > 60 and drawn[150, 200].max() == 0
