"""Datasets as labelling tools write them. Every true box is 80, 30, 40, 40 in a frame of 200 by 100."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from pycocotools import mask as rle
from toys import make_hit_uav, make_visdrone, save, write

from vantage.cli import main
from vantage.curation.survey import survey
from vantage.data.folder import open_dataset
from vantage.data.image_paths import ImageFinder, ImageList
from vantage.errors import InputError
from vantage.masks.codes import MaskCode
from vantage.scoring.files import score_files

BOX = [80, 30, 40, 40]
ROW = "0 0.5 0.5 0.2 0.4\n"
CORNERS = "0 0.4 0.3 0.6 0.3 0.6 0.7 0.4 0.7"
IMAGE = np.zeros((100, 200, 3), np.uint8)
ROOF = np.full((100, 200, 3), (250, 50, 83), np.uint8)
LABELMAP = "# label:color_rgb:parts:actions\nbackground:0,0,0::\nroof:250,50,83::\n"
NAMES = "names: [car]\n"
TRAIN_AND_VAL = "train: images/train\nval: images/val\n" + NAMES


def lay_out(files, root="data"):
    for name, content in files.items():
        (save if isinstance(content, np.ndarray) else write)(Path(root, name), content)
    return Path(root).resolve()


def read(files):
    """Each split's images with their boxes, and the notes."""
    root, notes = lay_out(files), []
    dataset = open_dataset(root, warn=notes.append)
    splits = {
        split: {
            os.path.relpath(record["file_name"], root): [box["bbox"] for box in record["annotations"]]
            for record in dataset.records(split)
        }
        for split in dataset.splits
    }
    return splits, " ".join(notes)


def yolo(*names, rows=ROW):
    """For `images/val/a.jpg`, that and `labels/val/a.txt`."""
    return dict.fromkeys(names, IMAGE) | {name.replace("images/", "labels/")[:-3] + "txt": rows for name in names}


def coco(*names, annotations=None):
    boxes = [{"id": id_, "image_id": id_, "category_id": 1, "bbox": BOX} for id_ in range(len(names))]
    return {
        "images": [{"id": id_, "file_name": name, "width": 200, "height": 100} for id_, name in enumerate(names)],
        "annotations": boxes if annotations is None else [{"image_id": 0, "category_id": 1} | a for a in annotations],
        "categories": [{"id": 1, "name": "car"}],
    }


def voc_object(corners=(81, 31, 120, 70), name="car", more=""):
    tags = "".join(f"<{tag}>{at}</{tag}>" for tag, at in zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True))
    return f"<object><name>{name}</name>{more}<bndbox>{tags}</bndbox></object>\n"


def voc(image="a.jpg", objects=None, more=""):
    size, objects = "<size><width>200</width><height>100</height></size>", voc_object() if objects is None else objects
    return f"<annotation>\n<filename>{image}</filename>{more}{size}\n{objects}</annotation>"


def held(**splits):
    return {split: {name: [BOX] for name in names.split(",")} for split, names in splits.items()}


A, B, C = "images/train/a.jpg", "images/val/b.jpg", "images/Night/c.jpg"
CVATS = "<source><database>Unknown</database><annotation>Unknown</annotation><image>Unknown</image></source>"
EDGES = voc_object((80.0, 30.0, 120.0, 70.0))
LAYOUTS = {
    "labels-elsewhere": (
        {"data.yaml": TRAIN_AND_VAL, B: IMAGE, "labels/valid/b.txt": ROW} | yolo(A),
        held(train=A, val=B),
    ),
    "list-in-subfolder": (
        {"data.yaml": "train: images/train.txt\nval: images/val.txt\n" + NAMES}
        | {"images/train.txt": "./all/a.jpg", "images/val.txt": ".\\all\\b.jpg"}
        | yolo("images/all/a.jpg", "images/all/b.jpg"),
        held(train="images/all/a.jpg", val="images/all/b.jpg"),
    ),
    "cvat-subsets": (
        {"data.yaml": "path: .\nTrain: Train.txt\nValidation: Validation.txt\nNight: Night.txt\nnames: {0: car}"}
        | {"Train.txt": f"data/{A}", "Validation.txt": f"data/{B}", "Night.txt": f"data/{C}"}
        | yolo(A, B, C),
        held(train=A, val=B, Night=C),
    ),
    "FiftyOne's YOLO subsets": (
        {"dataset.yaml": "path: /srv/x\ntrain: ./images/train/\nNight: ./images/Night/\nlicense: MIT\n" + NAMES}
        | yolo(A, C),
        held(train=A, Night=C),
    ),
    "path": (
        {"data.yaml": "path: C:\\sets\\inner\ntrain: train\n" + NAMES, "train/weights.txt": ""}
        | yolo("inner/train/a.jpg"),
        held(train="inner/train/a.jpg"),
    ),
    "one folder's name ends another's": (
        {"data.yaml": "path: /srv/set\ntrain: images\nval: val/images\n" + NAMES}
        | yolo("images/a.jpg", "val/images/b.jpg"),
        held(train="images/a.jpg", val="val/images/b.jpg"),
    ),
    "several folders for a split": (
        {"data.yaml": "train: [images/train, images/Night]\nnc: 1"} | yolo(A, C),
        held(train=f"{A},{C}"),
    ),
    "Roboflow's ../": (
        {"data.yaml": "train: ../train/images\nval: ../valid/images\nnc: 1\n" + NAMES}
        | yolo("train/images/a.jpg", "valid/images/b.jpg"),
        held(train="train/images/a.jpg", val="valid/images/b.jpg"),
    ),
    "a list from another machine": (
        {"data.yaml": "train: /home/me/set/train.txt\n" + NAMES, "train.txt": "D:\\set\\images\\train\\A.JPG"}
        | yolo(A),
        held(train=A),
    ),
    "folders without a YAML file": (
        {"classes.txt": "car"} | yolo(A, "images/train2/d.jpg", C),
        held(train=f"{A},images/train2/d.jpg", Night=C),
    ),
    "Darknet": (
        {"obj.data": "classes = 1\ntrain = data/one.txt\nvalid = test.txt\nNight = Night.txt\nnames = d/my.names"}
        | {"my.names": "car\n\n", "one.txt": "data/obj/a.jpg", "test.txt": "data/obj/b.jpg", "Night.txt": "obj/c.jpg"}
        | yolo("obj/a.jpg", "obj/b.jpg", "obj/c.jpg"),
        held(train="obj/a.jpg", val="obj/b.jpg", Night="obj/c.jpg"),
    ),
    "Darknet's JPEGImages": (
        {"obj.names": "car", "JPEGImages/a.jpg": IMAGE, "labels/a.txt": ROW, "Annotations/a.xml": voc(objects="")},
        held(train="JPEGImages/a.jpg"),
    ),
    "Roboflow's Darknet": (
        {"train/_darknet.labels": "car", "valid/_darknet.labels": "car\n"} | yolo("train/a.jpg", "valid/b.jpg"),
        held(train="train/a.jpg", val="valid/b.jpg"),
    ),
    "an image named like a split": ({"classes.txt": "car"} | yolo("test1.jpg"), held(train="test1.jpg")),
    "predictions beside an unlabelled split": (
        {"data.yaml": TRAIN_AND_VAL, B: IMAGE, "runs/detect/predict/labels/b.txt": ROW} | yolo(A),
        held(train=A) | {"val": {B: []}},
    ),
    "fiftyone": ({"labels.json": coco("a.jpg"), "data/a.jpg": IMAGE}, held(train="data/a.jpg")),
    "FiftyOne's COCO splits": (
        {
            f"{name}/{file}": content
            for name in ("train", "Night")
            for file, content in {"labels.json": coco("a.jpg"), "data/a.jpg": IMAGE}.items()
        },
        held(train="train/data/a.jpg", Night="Night/data/a.jpg"),
    ),
    "CVAT's COCO subsets": (
        {f"annotations/instances_{name}.json": coco("a.jpg") for name in ("Train", "Night", "test_1", "test_2")}
        | {f"images/{name}/a.jpg": IMAGE for name in ("Train", "Night", "test_1", "test_2")},
        held(train="images/Train/a.jpg", **{name: f"images/{name}/a.jpg" for name in ("Night", "test_1", "test_2")}),
    ),
    "COCO with its images in any folder": (
        {"result.json": coco("a.jpg", "/data/upload/3/b.jpg"), "pics/1/a.jpg": IMAGE, "pics/2/b.jpg": IMAGE},
        held(train="pics/1/a.jpg,pics/2/b.jpg"),
    ),
    "voc-with-classes": (
        {"classes.txt": "car", "images/a.jpg": IMAGE, "annotations/a.xml": voc()},
        held(train="images/a.jpg"),
    ),
    "VOC": (
        {"ImageSets/Main/train.txt": "a", "ImageSets/Main/val.txt": "b", "ImageSets/Main/trainval.txt": "a\nb"}
        | {"ImageSets/Main/car_train.txt": "a  1", "JPEGImages/a.jpg": IMAGE, "JPEGImages/b.jpg": IMAGE}
        | {"Annotations/a.xml": voc(), "Annotations/b.xml": voc("b.jpg"), "SegmentationClass/a.png": ROOF},
        held(train="JPEGImages/a.jpg", val="JPEGImages/b.jpg", trainval="JPEGImages/a.jpg,JPEGImages/b.jpg"),
    ),
    "LabelImg, after the files were renamed": (
        {"x/a.png": IMAGE, "x/a.xml": voc("b.png"), "x/b.png": IMAGE, "x/b.xml": voc("old.jpg", "")},
        {"train": {"x/a.png": [BOX], "x/b.png": []}},
    ),
    "VOC that names its image": (
        {"Annotations/1.xml": voc(more="<path>D:\\set\\north\\a.jpg</path>")}
        | {"photos/north/a.jpg": IMAGE, "photos/south/a.jpg": IMAGE},
        held(train="photos/north/a.jpg"),
    ),
    "Roboflow's VOC": (
        {"train/a.jpg": IMAGE, "train/a.xml": voc(), "valid/a.jpg": IMAGE, "valid/a.xml": voc()},
        held(train="train/a.jpg", val="valid/a.jpg"),
    ),
    "CVAT's VOC": (
        {"labelmap.txt": "background:0,0,0::\ncar:::", "ImageSets/Main/default.txt": "x/a 1"}
        | {"ImageSets/Main/Night.txt": "y/a 1", "JPEGImages/x/a 1.jpg": IMAGE, "JPEGImages/y/a 1.jpg": IMAGE}
        | {f"Annotations/{name}/a 1.xml": voc(f"{name}/a 1.jpg", EDGES, CVATS) for name in "xy"},
        held(train="JPEGImages/x/a 1.jpg", Night="JPEGImages/y/a 1.jpg"),
    ),
    "Label Studio's VOC": (
        {"images/a.jpg": IMAGE, "Annotations/a.xml": voc("a.jpg", EDGES, "<owner><name>Label Studio</name></owner>")},
        held(train="images/a.jpg"),
    ),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_gives_its_splits_and_boxes_without_a_note(name):
    files, splits = LAYOUTS[name]
    assert read(files) == (splits, "")


NOTED = {
    "absent-test": (
        {"data.yaml": TRAIN_AND_VAL + "test: ../test/images"} | yolo(A, B),
        held(train=A, val=B),
        "test is left out",
    ),
    "an absent folder beside lists": (
        {"data.yaml": "train: train.txt\nval: /srv/holdout/images\n" + NAMES, "train.txt": A} | yolo(A),
        held(train=A),
        "val is left out",
    ),
    "an absent namesake of a list": (
        {"data.yaml": "train: list.txt\nval: ../other/list.txt\n" + NAMES, "list.txt": A} | yolo(A),
        held(train=A),
        "val is left out",
    ),
    "a folder in no split": ({"data.yaml": TRAIN_AND_VAL} | yolo(A, B, C), held(train=A, val=B), "Night/c.txt"),
    "an image listed twice": ({"classes.txt": "car", "train.txt": f"{A}\n./{A}"} | yolo(A), held(train=A), "once"),
    "a blank name": ({"classes.txt": "car\n\nvan"} | yolo(A), held(train=A), "line 2: an empty line"),
    "HEIC": ({"classes.txt": "car", "images/train/b.HEIC": ""} | yolo(A), held(train=A), "1 .heic"),
    "a COCO file in no split": (
        {"train.json": coco("a.jpg"), "night.json": coco("c.jpg"), A: IMAGE},
        held(train=A),
        "night.json",
    ),
    "a mask in no list": (
        {"labelmap.txt": LABELMAP, "ImageSets/Segmentation/train.txt": "a", "masks/a.png": ROOF, "masks/b.png": ROOF}
        | {f"images/{stem}.jpg": IMAGE for stem in "abc"},
        {"train": {"images/a.jpg": [], "images/c.jpg": []}},
        "b.jpg",
    ),
    "a VOC image without a file": ({"a.xml": voc(), "a.jpg": IMAGE, "b.jpg": IMAGE}, held(train="a.jpg"), "b.jpg"),
    "a VOC file in no list": (
        {"ImageSets/Main/val.txt": "a", "Annotations/a.xml": voc(), "Annotations/b.xml": voc("b.jpg")}
        | {"JPEGImages/a.jpg": IMAGE},
        held(val="JPEGImages/a.jpg"),
        "b.xml",
    ),
    "a listed VOC image without a file": (
        {"ImageSets/Main/val.txt": "a\nb", "Annotations/a.xml": voc(), "images/a.jpg": IMAGE, "images/b.png": IMAGE},
        {"val": {"images/a.jpg": [BOX], "images/b.png": []}},
        "no XML file",
    ),
}


@pytest.mark.parametrize("name", NOTED)
def test_what_is_left_out_is_named(name):
    files, expected, note = NOTED[name]
    splits, notes = read(files)
    assert splits == expected and note in notes


BARE = {"classes.txt": "car", "images/a.jpg": IMAGE}
LABELME = {"version": "5", "shapes": [{"label": "car", "points": [[80, 30], [120, 70]]}], "imagePath": "a.jpg"}
REFUSED = {
    "seem to be in .*labels/holdout": {"data.yaml": TRAIN_AND_VAL, B: IMAGE, "labels/holdout/b.txt": ROW} | yolo(A),
    "seem to be in .*txt": BARE | {"txt/a.txt": ROW},
    r"a\.json .*LabelMe JSON": {"a.jpg": IMAGE, "a.json": LABELME},
    r"b\.json .*LabelMe JSON": {"data.yaml": TRAIN_AND_VAL, B: IMAGE, "labels/val/b.json": LABELME} | yolo(A),
    "Label Studio JSON": BARE | {"export.json": [{"annotations": [{"result": [{"from_name": "label"}]}]}]},
    "CSV table": BARE | {"_annotations.csv": "filename,class,xmin,ymin,xmax,ymax\n"},
    "unknown format": BARE | {"labels/a.json": [[1, 2, 3, 4]]},
    "Pascal VOC XML beside": {"classes.txt": "car", "b.jpg": IMAGE, "b.xml": voc("b.jpg")} | yolo("a.jpg"),
    "`nc` is 2, but 1": {"data.yaml": "train: images\nnc: 2\n" + NAMES} | yolo(A),
    "line 1: .*6 numbers for kpt_shape": {"data.yaml": "kpt_shape: [2, 3]\n" + NAMES} | yolo(A, rows=CORNERS),
    "line 1: expected class": {"classes.txt": "car"} | yolo(A, rows=CORNERS + " 37.5"),
    "different classes": {"train/classes.txt": "car", "val/classes.txt": "van"} | yolo("train/a.jpg", "val/b.jpg"),
    "could be either of": {"result.json": coco("/srv/north/a.jpg", "/srv/south/a.jpg"), "images/a.jpg": IMAGE},
    "cannot tell whether a.jpg": {"result.json": coco("a.jpg"), "north/a.jpg": IMAGE, "south/a.jpg": IMAGE},
    r"a\.xml, line 4: <ymin> must be a number": {"a.xml": voc(objects=voc_object() + voc_object((1, "x", 2, 3)))},
    "line 3: the object has no <bndbox>": {"a.xml": voc(objects="<object><name>a</name><polygon/></object>")},
    r"b\.xml: not valid XML": {"a.xml": voc(), "b.xml": ""},
    "DOCTYPE": {"a.xml": '<!DOCTYPE annotation [<!ENTITY a "car">]>' + voc(objects=voc_object(name="&a;"))},
    "limit of 20,000": {"a.xml": voc(objects="<object/>" * 20_001)},
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_read_for_sure_is_refused_by_name(message):
    with pytest.raises(InputError, match=message):
        read(REFUSED[message])


@pytest.mark.parametrize(
    ("settings", "row"),
    [
        ("kpt_shape: [2, 3]", "0 0.5 0.5 0.2 0.4 0.5 0.5 1 0.55 0.55 1"),
        ("kpt_shape: [2, 2]", "0 0.5 0.5 0.2 0.4 0.5 0.5 -1 -1"),
        ("kpt_shape: [1, 3]", "0 0.5 0.5 0.2 0.4 0.5 0.5 0.93 0.8 12"),
        ("kpt_shape: [2, 3]", ROW),
        ("", "0 0.5 0.5 0.2 0.4 0.5 0.5 2 0 0 0"),
        (None, "0 0.5 0.5 0.2 0.4 0.5 0.5 2"),
        (None, "0 0.5 0.5 0.2 0.4 0 0 0"),
        *(("", row + end) for row in (ROW.strip(), CORNERS) for end in ("", " 0.93", " 17", " 0.93 17")),
        ("", "0 0.4 0.3 0.6 0.3 0.6 0.7 2"),
    ],
)
def test_keypoints_confidences_and_tracks_leave_the_box_alone(settings, row):
    names = {"classes.txt": "car"} if settings is None else {"data.yaml": NAMES + settings}
    assert read(names | yolo(A, rows=row))[0] == held(train=A)


def test_a_last_1_is_a_track_only_among_tracked_rows():
    files = {"classes.txt": "car"} | yolo(A, rows="0 0.5 0.5 0.2 0.4 0.9 1")
    assert read(files)[0]["train"][A] == [[40, 40, 140, 60]]
    assert read(yolo("images/train/b.jpg", rows="0 0.5 0.5 0.2 0.4 0.9 2"))[0]["train"][A] == [BOX]


def test_label_studios_own_class_numbers_are_used():
    categories = [{"id": 1, "name": "car"}, {"id": 5, "name": "van"}]
    files = {"classes.txt": "car\nvan", "notes.json": {"categories": categories}} | yolo(A, rows="1" + ROW[1:])
    dataset = open_dataset(lay_out(files))
    assert (dataset.category_ids, dataset.records("train")[0]["annotations"][0]["category_id"]) == ([1, 5], 0)


@pytest.mark.parametrize(
    ("files", "id_", "place"),
    [
        ({"data.yaml": "val: images/val\n" + NAMES} | yolo(B, rows=ROW + "0 .50 .5 .2 .4"), 0, "b.txt, line 2"),
        (
            {"val.json": coco("b.jpg", annotations=[{"id": n, "bbox": BOX} for n in (7, 8)]), B: IMAGE},
            1,
            "annotation 8",
        ),
        ({"val/b.xml": voc("b.jpg", voc_object() * 2), "val/b.jpg": IMAGE}, 0, "b.xml, line 4"),
    ],
    ids=["repeated-row", "COCO", "VOC"],
)
def test_a_copy_of_a_box_is_named_and_a_perfect_detector_scores_100(files, id_, place, capsys):
    root = lay_out(files)
    assert main(["check", str(root), "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["splits"]["val"]["boxes"] == 1 and any(place in warning for warning in report["warnings"])
    results = write(Path("results.json"), [{"file_name": "b.jpg", "category_id": id_, "bbox": BOX, "score": 0.9}])
    assert score_files(root, results)["overall"]["AP"] == pytest.approx(100)


@pytest.mark.parametrize(
    "files",
    [
        {"classes.txt": "car"} | yolo(A, rows="0 .4 .3 .6 .3 .6 .7\n0 .4 .3 .4 .7 .6 .7"),
        {"classes.txt": "car"} | yolo(A, rows=f"{ROW.strip()} 3\n{ROW.strip()} 4"),
        {"train.json": coco(A, annotations=[{"bbox": BOX, "track_id": n} for n in (3, 4)]), A: IMAGE},
        {"train.json": coco(A, annotations=[{"segmentation": [[80, 30, x, 50, 120, 70]]} for x in (81, 99)]), A: IMAGE},
    ],
)
def test_two_shapes_or_tracks_may_have_one_box(files):
    assert read(files) == ({"train": {A: [BOX, BOX]}}, "")


def test_a_benchmark_keeps_its_copies():
    path = make_hit_uav(Path("hit")) / "annotations/val.json"
    document = json.loads(path.read_text())
    write(path, document | {"annotation": document["annotation"] * 2})
    write(sorted(make_visdrone(Path("vis")).rglob("*_val.txt"))[0], "1,1,5,5,1,1,0,0\n" * 4)
    assert [len(open_dataset(name).records("val")[0]["annotations"]) for name in ("hit", "vis")] == [4, 4]


def test_outlines_without_a_box_give_theirs():
    pixels = np.zeros((100, 200), np.uint8, order="F")
    pixels[30:70, 80:90] = pixels[40:42, 110:120] = 1
    packed = {"size": [100, 200], "counts": rle.encode(pixels)["counts"].decode()}
    runs = {"size": [100, 200], "counts": [8030, 40, 3860, 1, 8069]}
    wrapped = {"size": [100, 200], "counts": [8090, 20, 11890]}
    outlines = [[[80, 30, 90, 30, 90, 50], [100, 60, 120, 60, 120, 70]], packed, runs, wrapped]
    document = coco(A, annotations=[{"segmentation": outline} for outline in outlines])
    assert read({"train.json": document, A: IMAGE})[0]["train"][A] == [BOX, BOX, BOX, [80, 0, 2, 100]]


def test_ids_may_be_strings_in_one_place_and_numbers_in_another():
    document = coco(A, annotations=[{"image_id": "0", "category_id": "1", "bbox": BOX}])
    assert read({"train.json": document, A: IMAGE})[0] == held(train=A)


@pytest.mark.parametrize(
    "written",
    [
        "/data/upload/3/{}/a%20b.jpg",
        "/data/local-files/?d=survey/{}/a%20b.jpg",
        "http://localhost:8080/data/local-files/?d=survey%2F{}%2Fa%20b.jpg",
        "/storage-data/uploaded/?filepath=upload/{}/a b.jpg",
        "s3://bucket/survey/{}/a b.jpg",
        "https://bucket.example.org/{}/a+b.jpg?X-Amz-Signature=ab/cd&Expires=1",
        "file:///C:/survey/{}/a%20b.jpg#top",
        "D:\\Survey\\{}\\A B.JPG",
        "\\\\nas\\share\\{}\\a b.jpg",
        "/home/somebody/{}/a b.jpg",
        "../../media/{}/a b.jpg",
    ],
)
@pytest.mark.parametrize("layout", ["COCO", "YOLO"])
def test_an_image_is_found_by_the_longest_ending_of_its_path(written, layout):
    names = [written.format(folder) for folder in ("north", "south")]
    files = {"result.json": coco(*names)} if layout == "COCO" else {"classes.txt": "car", "train.txt": "\n".join(names)}
    images = yolo("images/north/a b.jpg", "images/south/a b.jpg") | {"images/a b.jpg": IMAGE}
    assert read(files | images)[0] == held(train="images/north/a b.jpg,images/south/a b.jpg")


@pytest.mark.parametrize(
    ("train", "val", "present"),
    [
        ("a.jpg", "a.jpg", "train/a.jpg"),
        ("a.jpg", "south/a.jpg", "images/a.jpg"),
        ("/srv/north/100MEDIA/a.jpg", "/srv/south/100MEDIA/a.jpg", "pics/north/100MEDIA/a.jpg"),
        ("b.jpg", "south/a.jpg", "images/north/a.jpg"),
        ("b.jpg", "a.png", "masks/a.png"),
    ],
)
def test_a_missing_image_is_not_replaced_by_a_namesake(train, val, present):
    splits, _ = read({"train.json": coco(train), "val.json": coco(val), present: IMAGE})
    assert not Path("data", *splits["val"]).exists()


@pytest.mark.parametrize("layout", ["COCO", "VOC"])
def test_namesakes_are_scored_apart_without_their_images(layout):
    names = ["north/a.jpg", "south/a.jpg"]
    if layout == "COCO":
        root = lay_out({"val.json": coco(*(f"s3://bucket/{name}" for name in names))})
    else:
        root = lay_out({f"val/{name[:-3]}xml": voc() for name in names})
    found = [{"file_name": name, "category_id": int(layout == "COCO"), "bbox": BOX, "score": 0.9} for name in names]
    assert score_files(root, write(Path("results.json"), found))["overall"]["AP"] == pytest.approx(100)


def test_a_listed_image_that_is_missing_does_not_score_as_empty():
    files = {"classes.txt": "car", "val.txt": f"data/{A}\ndata/{B}", "labels/val/b.txt": ROW} | yolo(A)
    results = write(Path("results.json"), [{"file_name": "a.jpg", "category_id": 0, "bbox": BOX, "score": 0.9}])
    with pytest.raises(InputError, match=r"cannot be read.*b\.jpg"):
        score_files(lay_out(files), results)


def test_each_folder_is_listed_once_however_many_images_share_a_name(tmp_path, monkeypatch):
    names = [f"{flight}/{frame}.jpg" for flight in range(40) for frame in range(5)]
    lay_out(dict.fromkeys(names, ""), tmp_path / "images")
    listed = ImageList(tmp_path, "train", [f"s3://bucket/{name}" for name in names], [tmp_path / "images"], tmp_path)
    calls, listdir = [], os.listdir
    monkeypatch.setattr(os, "listdir", lambda folder: calls.append(folder) or listdir(folder))
    assert ImageFinder(tmp_path, [listed]).find(listed) == [f"{tmp_path}/images/{name}" for name in names]
    assert len(calls) == 41


def test_vocs_difficult_objects_parts_and_classes():
    part = voc_object((1, 1, 5, 5), "wheel").replace("object>", "part>")
    turned = "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"
    objects = voc_object(name="van", more=f"<difficult>1</difficult>{part}") + voc_object((0, 1, 200, 100))
    objects += voc_object((11, 21, 50, 28), more=turned)
    dataset = open_dataset(lay_out({"a.xml": voc(objects=objects), "classes.txt": "van\nbus\ncar"}))
    boxes = [(box["category_id"], box["bbox"], box["iscrowd"]) for box in dataset.records("train")[0]["annotations"]]
    assert dataset.classes == ["van", "bus", "car"]
    assert boxes == [(0, BOX, 1), (2, [0, 0, 200, 100], 0), (2, [26, 4, 8, 40], 0)]


def pairs(images, masks, *names):
    return {f"{images}/{name}.png": IMAGE for name in names} | {f"{masks}/{name}.png": ROOF for name in names}


MASKS = {
    "cvat-masks": (
        pairs("JPEGImages", "SegmentationClass", "a", "x/b.1", "c")
        | {
            f"ImageSets/Segmentation/{k}.txt": v for k, v in {"Train": "a", "Validation": "x/b.1", "Night": "c"}.items()
        },
        {"train": ["a"], "val": ["b.1"], "Night": ["c"]},
    ),
    "CVAT's one subset": (
        pairs("JPEGImages", "SegmentationClass", "a") | {"ImageSets/Segmentation/default.txt": "a"},
        {"train": ["a"]},
    ),
    "CVAT's CamVid": (
        pairs("Train", "Trainannot", "a") | pairs("Night", "Nightannot", "c"),
        {"train": ["a"], "Night": ["c"]},
    ),
    "folders": (
        pairs("images", "masks", "train/a", "train2/d", "Night/c") | pairs("images/val", "masks/valid", "b"),
        {"train": ["a", "d"], "val": ["b"], "Night": ["c"]},
    ),
    "one folder of masks": (
        pairs("images/train", "masks", "a") | pairs("images/val", "masks", "b"),
        {"train": ["a"], "val": ["b"]},
    ),
}


@pytest.mark.parametrize("name", MASKS)
def test_masks_keep_their_splits_and_check_decodes_each_once(name, monkeypatch):
    files, expected = MASKS[name]
    dataset = open_dataset(root := lay_out(files | {"labelmap.txt": LABELMAP}))
    stems = {split: [Path(r["sem_seg_file_name"]).stem for r in dataset.records(split)] for split in dataset.splits}
    assert stems == expected
    calls, decode = [], MaskCode.read
    monkeypatch.setattr(MaskCode, "read", lambda code, path: calls.append(path) or decode(code, path))
    pixels = {split: counts["pixels"]["roof"] for split, counts in survey(root)["splits"].items()}
    assert pixels == {split: 20_000 * len(names) for split, names in expected.items()}
    assert len(calls) == len(set(calls))


def test_cvats_labelmap_may_have_numbers_parts_and_vocs_outline():
    labelmap = "background:0,0,0::\nlane 2:250,50,83::\nperson:1,2,3:head,hand:jumping\n"
    mask = np.uint8([[[250, 50, 83], [1, 2, 3], [224, 224, 192]]])
    dataset = open_dataset(lay_out({"labelmap.txt": labelmap, "images/a.png": IMAGE, "masks/a.png": mask}))
    (record,) = dataset.records("train")
    assert dataset.classes == ("background", "lane 2", "person")
    assert record["mask_code"].read(record["sem_seg_file_name"]).tolist() == [[1, 2, 255]]
