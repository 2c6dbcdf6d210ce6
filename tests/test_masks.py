"""Mask datasets, and what their values stand for."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from toys import SHARED, make_climbs, needs_shared, save, write

from vantage.cli import main
from vantage.data.folder import open_dataset
from vantage.errors import InputError
from vantage.masks.class_lists import read_code, write_classes
from vantage.masks.pictures import write_mask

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


def test_a_yolo_dataset_with_a_folder_of_masks_is_still_yolo(tmp_path):
    write(folder(tmp_path, [[0, 1]], "road\ncar") / "labels/a.txt", "1 0.5 0.5 0.2 0.2")
    assert open_dataset(tmp_path).layout == "YOLO"


@pytest.mark.parametrize(
    "text",
    [
        "__ignore__\nroad\ncar",
        "Classes\nroad\ncar",
        "0. road\n1. car",
        "car=1\nroad=0",
        "id name\n0 road\n1 car",
        "My classes\nPixel Value, Class, notes\n1.0, car, red ones\n0.0, road,",
    ],
)
def test_other_tools_lists_give_each_value_its_name(tmp_path, text):
    root = folder(tmp_path, [[0, 1]], text)
    assert [open_dataset(root).classes[label] for label in labels(root)[0][0]] == ["road", "car"]


def test_a_header_decides_the_order_of_the_colours(tmp_path):
    assert labels(folder(tmp_path, [[[255, 0, 0], [0, 0, 255]]], "name,b,g,r\nsky,255,0,0\ncar,0,0,255")) == [[[1, 0]]]


def test_white_is_a_class_if_one_has_that_colour_and_transparent_is_none(tmp_path):
    assert labels(folder(tmp_path / "a", [[0, 255]], "ground 0 0 0\nroad 255 255 255")) == [[[0, 1]]]
    assert labels(folder(tmp_path / "b", [[[1, 255], [0, 0]]], "ground\nroad")) == [[[1, 255]]]


def test_our_own_masks_are_read_by_name_whatever_the_lists_order_and_colours(tmp_path):
    root = folder(tmp_path, [[0]], "clutter 0 0 0\nroad 1 2 3\ncar 4 5 6")
    write_mask(root / "masks/a.png", np.uint8([[0, 1, 255]]), ["Car", "road"])
    assert labels(root) == [[[2, 1, 255]]]
    assert labels(root, classes={"vehicle": ["car"]}) == [[[0, 255, 255]]]


def test_check_names_absent_classes_and_sequences_without_a_mask(tmp_path, capsys):
    folder(tmp_path, [[0, 255]], "ground\nroad", image="one/a.png", name="one/a.png")
    save(tmp_path / "images/two/b.png", IMAGE)
    assert main(["check", "."]) == 0
    printed = capsys.readouterr().out
    assert "'255 road'" in printed and "no mask, so they cannot be used: two" in printed


def test_split_gives_each_side_a_labelled_climb(tmp_path):
    for climb in range(6):
        folder(tmp_path, [[0, 1]], "ground\nroad", image=f"{climb}/a.png", name=f"{climb}/a.png")
        if climb > 1:
            (tmp_path / f"masks/{climb}/a.png").unlink()
    assert main(["split", ".", "--test", "0", "--val", "0.3"]) == 0
    assert len(labels(tmp_path, "val")) == len(labels(tmp_path)) == 1
