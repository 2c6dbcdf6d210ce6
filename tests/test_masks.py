"""Mask datasets, and what their values stand for."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from toys import SHARED, make_climbs, needs_shared, save, write

from vantage.cli import main
from vantage.data.folder import open_dataset
from vantage.data.mask_codes import read_code, write_classes
from vantage.errors import InputError

IMAGE = np.zeros((2, 3, 3), np.uint8)


def labels(root, split="train", **options):
    records = open_dataset(root, **options).records(split)
    return [r["mask_code"].read(r["sem_seg_file_name"]).tolist() for r in records if "sem_seg_file_name" in r]


def folder(root, mask, classes=None, image="a.png", name="a.png"):
    save(root / "images" / image, IMAGE)
    save(root / "masks" / name, np.array(mask, np.uint8))
    if classes:
        write(root / "classes.txt", classes)
    return root


@pytest.mark.parametrize(
    "text",
    [
        "road 128 64 128\nred car 255 0 0\nvoid 0 0 0",
        "name,r,g,b\nroad,128,64,128\n\nred car,255,0,0\nVoid,0,0,0\n",
        "128 64 128\troad\n255 0 0\t\tred car\n0 0 0 Void",
        "# label:color_rgb:parts:actions\nroad:128,64,128::\nred car:255,0,0::\nunlabeled:0,0,0::",
        '"Name";"Colour"\r\n"road";"#804080"\r\n"red car";"#FF0000"\r\n"ignore";"#000000"\r\n;\r\n',
        "0 road (128, 64, 128)\n1 red car (255, 0, 0)\n2 void (0, 0, 0)",
    ],
)
def test_colour_masks_are_read_by_any_usual_list_of_colours(tmp_path, text):
    root = folder(tmp_path, [[[255, 0, 0], [128, 64, 128], [0, 0, 0]]], text)
    assert list(open_dataset(root).classes) == ["road", "red car"]
    assert labels(root) == [[[1, 0, 255]]]
    Image.open(root / "masks/a.png").quantize(3).save(root / "masks/a.png")  # a palette in another order
    assert labels(root) == [[[1, 0, 255]]]


def test_index_masks_may_be_grey_rgb_or_numbered_with_gaps(tmp_path):
    assert labels(folder(tmp_path / "a", [[[1] * 3, [0] * 3, [255] * 3]], "road\ncar")) == [[[1, 0, 255]]]
    assert labels(folder(tmp_path / "b", [[20, 10, 255]], "10 road\n20 car")) == [[[1, 0, 255]]]
    write_classes(tmp_path, ["lane 2", "tree"])
    assert read_code(tmp_path / "classes.txt").classes == ("lane 2", "tree")


def test_cityscapes_label_ids_and_train_ids_are_never_confused(tmp_path):
    values = [[7, 13, 0]]  # road, fence and unlabelled; or traffic sign, car and road
    for name, expected in (("a_gtFine_labelIds.png", [0, 4, 255]), ("a_gtFine_labelTrainIds.png", [7, 13, 0])):
        assert labels(folder(tmp_path / name, values, image="a_leftImg8bit.png", name=name)) == [[expected]]
    assert labels(folder(tmp_path / "stated", values, "cityscapes-label-ids")) == [[[0, 4, 255]]]
    names = "\n".join(read_code("cityscapes-train-ids").classes)
    assert labels(folder(tmp_path / "named", values, names, name="a_labelIds.png")) == [[[0, 4, 255]]]
    for root, message in (
        (folder(tmp_path / "silent", values), "no class names"),
        (folder(tmp_path / "vague", values, "Cityscapes"), "say which ids"),
        (folder(tmp_path / "wrong", [[7, 26, 0]], names), "label ids go up to 33"),
    ):
        with pytest.raises(InputError, match=message):
            labels(root)


@pytest.mark.parametrize(
    ("mask", "classes", "name", "message"),
    [
        ([[0, 5]], "road\ncar", "a.png", "holds 5, which stand for no class"),
        ([[[9, 8, 7]]], "road\ncar", "a.png", "is in colour"),
        ([[[9, 8, 7]]], "road 1 2 3\ncar 4 5 6", "a.png", "holds #090807"),
        ([[0, 1]], "road\ncar", "a.jpg", "JPEG blurs"),
        ([[0, 1]], "road 0\ncar 1", "a.png", "line 1: is 0 an index"),
        ([[0, 1]], "My classes\n0 road\n1 car", "a.png", "A title needs a #"),
        ([[0, 1]], "0 road\n0 car", "a.png", "line 2: another class"),
    ],
)
def test_what_cannot_be_read_for_sure_is_refused(tmp_path, mask, classes, name, message):
    with pytest.raises(InputError, match=message):
        labels(folder(tmp_path, mask, classes, name=name))


def test_classes_merge_and_those_left_out_become_void(tmp_path):
    root = folder(tmp_path, [[0, 1, 2]], "car\ntree\nbus")
    assert labels(root, classes={"vehicle": ["car", "bus"]}) == [[[0, 255, 0]]]


def test_the_authors_layout_gives_poses_climbs_and_values_over_eight(tmp_path):
    for view in (0, 10):
        save(tmp_path / f"view{view}/images/pic7.png", IMAGE)
    save(tmp_path / "view0/ground_truths/seg7.png", np.uint8([[0, 8, 80]]))
    records = open_dataset(tmp_path).records("train")
    assert [(r["group"], r["conditions"]["pose"]) for r in records] == [("pic7", 0), ("pic7", 10)]
    assert labels(tmp_path) == [[[0, 1, 10]]]


@needs_shared
def test_camvid_has_its_classes_void_and_sequences():
    dataset = open_dataset(SHARED / "camvid")
    assert (dataset.classes[3], len(dataset.classes)) == ("road", 11)
    assert {record["group"] for record in dataset.records("train")} == {"0001TP", "0006R0", "0016E5"}
    record = dataset.records("val")[0]
    stored = np.asarray(Image.open(record["sem_seg_file_name"]))
    assert np.array_equal(record["mask_code"].read(record["sem_seg_file_name"]), np.where(stored == 11, 255, stored))


def test_check_counts_masks_and_names_a_bad_one(tmp_path, capsys):
    make_climbs(tmp_path)
    Path("masks/train/train0/1.png").unlink()
    save(Path("masks/val/val0/1.png"), np.full((64, 96), 9, np.uint8))
    assert main(["check", ".", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["splits"]["train"]["images"], report["splits"]["train"]["masks"]) == (15, 14)
    assert any("val0/1.png holds 9" in warning for warning in report["warnings"])
    assert not any("boxes" in warning for warning in report["warnings"])
