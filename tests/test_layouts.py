import tarfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from toys import SHARED, make_coco, make_hit_uav, make_photo, make_uavdt, make_visdrone, needs_shared, save, write

from vantage.data.folder import all_frames, open_dataset
from vantage.data.rows import read_rows
from vantage.errors import InputError
from vantage.media.images import image_size, read_image

BOX = [10, 20, 40, 10]
ROW = "1 0.3 0.5 0.4 0.2\n"  # the same box in a frame of 100 by 50


def document(name, **more):
    return {
        "images": [{"id": 1, "file_name": name, "width": 100, "height": 50}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 2, "bbox": BOX}],
        "categories": [{"id": 1, "name": "person"}, {"id": 2, "name": "car"}],
    } | more


ROBOFLOW_CATEGORIES = [
    {"id": 0, "name": "things", "supercategory": "none"},
    {"id": 1, "name": "person", "supercategory": "things"},
    {"id": 2, "name": "car", "supercategory": "things"},
]
EXPORTS = {
    "COCO": (
        "val",
        "val2017/a.jpg",
        {
            "annotations/instances_val2017.json": document("a.jpg"),
            "annotations/captions_val2017.json": document("a.jpg"),
        },
    ),
    "CVAT COCO": ("train", "images/default/a.jpg", {"annotations/instances_default.json": document("a.jpg")}),
    "CVAT COCO subsets": (
        "val",
        "images/Validation/a.jpg",
        {"annotations/instances_Validation.json": document("a.jpg")},
    ),
    "Label Studio COCO": ("train", "images/0a1b2c3d-a.jpg", {"result.json": document("/data/upload/1/0a1b2c3d-a.jpg")}),
    "Label Studio on Windows": ("train", "images/0a1b2c3d-a.jpg", {"result.json": document("images\\0a1b2c3d-a.jpg")}),
    "Roboflow COCO": (
        "val",
        "valid/a_jpg.rf.9f.jpg",
        {"valid/_annotations.coco.json": document("a_jpg.rf.9f.jpg", categories=ROBOFLOW_CATEGORIES)},
    ),
    "Ultralytics": (
        "train",
        "images/train/a.jpg",
        {
            "mine.yaml": "path: /elsewhere\ntrain: images/train\nval: images/val\nnames: {0: person, 1: car}",
            "labels/train/a.txt": ROW,
        },
    ),
    "Roboflow YOLO": (
        "train",
        "train/images/a_jpg.rf.9f.jpg",
        {
            "data.yaml": "train: ../train/images\ntest: ../test/images\nnames: [person, car]",
            "train/labels/a_jpg.rf.9f.txt": "1 0.1 0.4 0.5 0.4 0.5 0.6 0.1 0.6",
        },
    ),
    "CVAT YOLO 1.1": (
        "train",
        "obj_train_data/a.jpg",
        {"obj.names": "person\ncar\n", "train.txt": "data/obj_train_data/a.jpg\n", "obj_train_data/a.txt": ROW},
    ),
    "CVAT Ultralytics": (
        "train",
        "images/Train/a.jpg",
        {
            "data.yaml": "path: .\nTrain: Train.txt\nnames: {0: person, 1: car}",
            "Train.txt": "data/images/Train/a.jpg",
            "labels/Train/a.txt": ROW,
        },
    ),
    "Label Studio YOLO": (
        "train",
        "images/0a1b2c3d-a.jpg",
        {
            "classes.txt": "person\ncar",
            "notes.json": {"categories": []},
            "labels/0a1b2c3d-a.txt": "\ufeff" + ROW.replace(".", ","),
        },
    ),
}


def lay_out(root, name, **changes):
    split, image, files = EXPORTS[name]
    save(root / image, np.zeros((50, 100, 3), np.uint8))
    for file, content in (files | changes).items():
        write(root / file, content)
    return split, root / image


@pytest.mark.parametrize("name", EXPORTS)
def test_each_tools_export_gives_the_same_record_with_its_conditions(tmp_path, name):
    split, image = lay_out(tmp_path, name)
    write(tmp_path / "conditions.csv", "file,light\nimages/a.jpg,night\n")
    dataset = open_dataset(tmp_path)
    (record,) = dataset.records(split)
    assert (list(dataset.classes), list(dataset.splits)) == (["person", "car"], [split])
    assert (record["file_name"], record["conditions"]) == (str(image), {"light": "night"})
    assert [(box["category_id"], box["bbox"]) for box in record["annotations"]] == [(1, BOX)]


@pytest.mark.parametrize(
    ("name", "file", "content", "message"),
    [
        ("Ultralytics", "labels/train/a.txt", "\n2 .5 .5 .1 .1", "a.txt, line 2: class 2"),
        ("Ultralytics", "labels/train/a.txt", "0 30 25 40 10", "line 1: coordinates must be shares"),
        ("Ultralytics", "labels/train/a.txt", "car .5 .5 .1 .1", "line 1: expected class"),
        ("Ultralytics", "mine.yaml", "train: gone\nnames: [a]", "cannot find train"),
        ("Label Studio COCO", "result.json", '{"images": [\n', "not valid JSON.*line 2"),
        ("Label Studio COCO", "result.json", document("a.jpg", images=[]), "annotation 1 has image_id 1"),
        ("Label Studio COCO", "result.json", document("a.jpg", images=[{"id": 1}]), "lacks the key 'file_name'"),
        ("Label Studio COCO", "result.json", {"images": [], "annotations": []}, "no `categories`"),
        ("Label Studio COCO", "result.json", document("a.jpg", annotations=[{"id": 7}]), "annotation 7 has bbox None"),
        (
            "Label Studio COCO",
            "result.json",
            document("a.jpg", categories=[{"id": 2, "name": n} for n in "ab"]),
            "same id",
        ),
        ("Label Studio COCO", "other.json", document("a.jpg"), "Cannot tell the splits"),
        ("Label Studio COCO", "result.json", "[]", "not in a layout"),
    ],
)
def test_a_bad_annotation_is_named(tmp_path, name, file, content, message):
    lay_out(tmp_path, name, **{file: content})
    with pytest.raises(InputError, match=message):
        all_frames(open_dataset(tmp_path))


def test_hit_uav_takes_conditions_from_names_and_ignores_dont_care(tmp_path):
    make_hit_uav(tmp_path / "normal_json")
    dataset = open_dataset(tmp_path)
    record = dataset.records("val")[1]
    assert record["conditions"] == {"altitude_m": 90, "pitch_deg": -50, "light": "night"}
    assert (record["group"], record["ignore_regions"], len(record["annotations"])) == ("20210111", [[0, 0, 6, 6]], 2)
    named = [[n.classes[n.label(r["conditions"])] for n in dataset.nuisances] for r in dataset.records("val")]
    assert named == [
        ["low", "front", "day"],
        ["medium", "side", "night"],
        ["high", "bird", "day"],
        ["low", "side", "night"],
    ]


def test_uavdt_keeps_fog_double_views_and_only_labelled_frames(tmp_path):
    dataset = open_dataset(make_uavdt(tmp_path))
    train = dataset.records("train")
    assert [record["image_id"] for record in dataset.records("test")] == ["M0701/1", "M0701/2", "M0701/3"]
    assert dataset.records("test")[0]["conditions"]["light"] == "day"  # from "M0701 _attr.txt"
    assert train[-1]["conditions"] == {"fog": "yes", "altitude": "medium", "view": ["front", "side"]}
    assert [nuisance.label(train[-1]["conditions"]) for nuisance in dataset.nuisances] == [1, -1, -1]
    assert [len(record["ignore_regions"]) for record in train[:3]] == [0, 1, 0]
    assert {box["category_id"] for record in train for box in record["annotations"]} == {0}


def test_a_bad_row_of_numbers_is_named_with_its_line(tmp_path):
    write(make_uavdt(tmp_path) / "GT/M0101_gt_whole.txt", "1,1,2,3,4,5,1,1,1\n\n2,1,2,x,4,5,1,1,1\n")
    with pytest.raises(InputError, match=r"M0101_gt_whole\.txt, line 3"):
        open_dataset(tmp_path).records("train")


def test_visdrone_separates_objects_regions_and_others(tmp_path):
    record = open_dataset(make_visdrone(tmp_path)).records("val")[2]
    assert ([box["category_id"] for box in record["annotations"]], record["ignore_regions"]) == ([0, 3], [[0, 0, 5, 5]])
    assert record["group"] == "0000001"


@needs_shared
def test_the_real_datasets_have_their_published_counts(tmp_path):
    with tarfile.open(SHARED / "uavdt/GT.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    uavdt = open_dataset(tmp_path)
    lines = sum(len(path.read_text().split()) for path in tmp_path.glob("GT/*_gt_whole.txt"))
    assert sum(len(record["annotations"]) for record in all_frames(uavdt)) == lines
    assert sum(record["group"] == "M0207" for record in uavdt.records("trainval")) == 571
    assert len(open_dataset(SHARED / "visdrone").records("val")) == 548
    assert len(open_dataset(SHARED / "hit-uav").records("train")) == 2029


def test_classes_merge_rename_and_drop(tmp_path):
    dataset = open_dataset(make_visdrone(tmp_path), {"vehicle": ["Car", "van"], "bus": []})
    assert (dataset.classes, dataset.category_ids) == (["vehicle", "bus"], [4, 9])
    assert [box["category_id"] for box in dataset.records("val")[0]["annotations"]] == [0]
    assert [dataset.lookup.by_id[id_] for id_ in (1, 4, 5, 9)] == [None, 0, 0, 1]
    with pytest.raises(InputError, match=r"no class 'cars'\. Did you mean car"):
        open_dataset(tmp_path, {"vehicle": "cars"})


def photo_dataset(root, *names):
    write(root / "classes.txt", "car")
    for name in names:
        make_photo(root / "images" / name)
    return root


def test_photos_tags_are_used_and_the_file_overrides_them(tmp_path):
    write(photo_dataset(tmp_path, "a.jpg", "b.jpg") / "conditions.csv", "file,altitude_m\nb.jpg,20\n")
    records = open_dataset(tmp_path).records("train")
    assert [record["conditions"] for record in records] == [
        {"altitude_m": height, "pitch_deg": -74.5, "light": "day"} for height in (55.2, 20)
    ]
    assert records[0]["group"] == "2025-06-14"
    assert "48.5" not in repr([record | {"file_name": ""} for record in records])


@pytest.mark.parametrize(
    ("group_by", "groups"),
    [
        ("", ["2025-06-14", "2025-06-14", "south"]),
        ("folder", ["images/north", "images/north", "images/south"]),
        (r"^(\w)_", ["a", "b", "a"]),
        ("Site", ["x", "x", None]),
    ],
)
def test_groups_come_from_dates_folders_a_pattern_or_a_column(tmp_path, group_by, groups):
    write(
        photo_dataset(tmp_path, "north/a_1.jpg", "north/b_1.jpg", "south/a_2.jpg") / "conditions.csv",
        "file,site\nnorth,X",
    )
    save(tmp_path / "images/south/a_2.jpg", np.zeros((8, 8), np.uint8))  # without a date
    assert [record["group"] for record in open_dataset(tmp_path, group_by=group_by).records("train")] == groups


def test_grey_and_16_bit_frames_become_rgb_with_their_contrast(tmp_path):
    ramp = np.tile(np.arange(256), (4, 1))
    save(tmp_path / "grey.png", ramp.astype(np.uint8))
    for name in ("thermal.png", "thermal.tiff"):
        save(tmp_path / name, (7000 + 3 * ramp).astype(np.uint16))
    for name in ("grey.png", "thermal.png", "thermal.tiff"):
        assert np.array_equal(read_image(tmp_path / name), np.dstack([ramp] * 3)), name


@pytest.mark.parametrize("name", ["turned.jpg", "turned.png", "turned.tiff"])
def test_an_exif_rotated_image_is_upright(name):
    pixels, exif = np.zeros((16, 32), np.uint8), Image.Exif()
    pixels[:8, :8], exif[0x0112] = 255, 6  # to be turned clockwise
    Image.fromarray(pixels).save(name, exif=exif)
    upright = read_image(name)
    assert (image_size(name), upright.shape) == ((16, 32), (32, 16, 3))
    assert upright[3, 12, 0] > 200


def test_labels_made_on_the_stored_pixels_get_those_and_a_resized_image_is_refused():
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("L", (32, 16)).save("turned.jpg", exif=exif)
    assert read_image("turned.jpg", (32, 16)).shape == (16, 32, 3)
    with pytest.raises(InputError, match="annotations are for 64x32"):
        read_image("turned.jpg", (64, 32))


def test_scoring_data_opens_without_its_images(tmp_path):
    for image in Path(make_coco(tmp_path)).glob("*/*.png"):
        image.unlink()
    assert open_dataset(tmp_path).records("val")[1]["conditions"]["light"] == "night"


@pytest.mark.parametrize(
    ("name", "changes", "note"),
    [
        ("Ultralytics", {}, "val is left out"),
        ("Label Studio YOLO", {"labels/gone.txt": ROW}, "gone.txt"),
        ("Label Studio COCO", {"train.json": document("a.jpg")}, "result.json"),
    ],
)
def test_files_that_are_left_out_are_named(tmp_path, name, changes, note):
    lay_out(tmp_path, name, **changes)
    warnings = []
    all_frames(open_dataset(tmp_path, warn=warnings.append))
    assert [note in warning for warning in warnings] == [True]


def test_cvats_rotated_box_becomes_its_bounding_box(tmp_path):
    turned = [{"image_id": 1, "category_id": 2, "bbox": [10, 20, 40, 8], "attributes": {"rotation": 90}}]
    lay_out(tmp_path, "CVAT COCO", **{"annotations/instances_default.json": document("a.jpg", annotations=turned)})
    assert open_dataset(tmp_path).records("train")[0]["annotations"][0]["bbox"] == [26, 4, 8, 40]


@pytest.mark.parametrize("text", ["1,2.5,3,\n", '"1","2.5","3"', "\ufeff1;2,5;3\r\n;;\r\n", "1\t2.5\t3"])
def test_resaved_rows_give_the_same_numbers(tmp_path, text):
    assert read_rows(write(tmp_path / "rows.txt", text), "a,b,c").tolist() == [[1, 2.5, 3]]
