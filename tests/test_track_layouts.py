"""CVAT XML, MOTChallenge, VisDrone's videos and DOTA. Datumaro 1.13 wrote the folders in `datumaro/`."""

import shutil
from pathlib import Path

import pytest
from test_tool_layouts import BOX, IMAGE, lay_out, read, yolo
from toys import write

from vantage.curation.survey import survey
from vantage.data.folder import open_dataset
from vantage.errors import InputError
from vantage.scoring.files import score_files

EXPORTS = Path(__file__).parent / "datumaro"
EDGES = 'xtl="80" ytl="30" xbr="120" ybr="70"'
CORNERS = "80 30 120 30 120 70 80 70"
VID = "VisDrone2019-VID-val"


def labels(root, split="train"):
    """By image: each box's class, place and track, with `crowd` after a crowd box."""
    dataset = open_dataset(root, warn=lambda _: None)
    return {
        Path(record["file_name"]).name: [
            (dataset.classes[box["category_id"]], box["bbox"], box.get("track_id"), *["crowd"] * box["iscrowd"])
            for box in record["annotations"]
        ]
        for record in dataset.records(split)
    }


def cvat(body, meta="<task><size>2</size></task>"):
    return f"<annotations>\n<meta>{meta}</meta>\n{body}\n</annotations>"


def image(name="a.jpg", shapes=f'<box label="car" {EDGES}/>', more=""):
    return f'<image name="{name}" width="200" height="100" {more}>{shapes}</image>'


def track(*frames, more=""):
    return f'<track id="7" label="car" {more}>' + "".join(f'<box frame="{n}" {EDGES}/>' for n in frames) + "</track>"


def test_cvat_for_images():
    root = EXPORTS / "cvat-images"
    turned = ("person", [90, 30, 20, 40], None)  # 40 by 20 about (100, 50), at 90°
    assert labels(root) == {"a.png": [("car", BOX, None), turned, ("person", BOX, None)], "b.png": []}
    assert labels(root, "val") == {"c.png": [("car", BOX, None)]}  # a mask
    warnings = " ".join(survey(root)["warnings"])
    assert "2 shapes or tags are left out" in warnings and "missing" not in warnings


def test_cvat_for_video_keeps_occluded_boxes_and_drops_those_outside():
    assert labels(EXPORTS / "cvat-video") == {
        "frame_000000.png": [("car", BOX, 0)],
        "frame_000001.png": [("car", [82, 30, 40, 40], 0), ("person", [10, 20, 8, 16], 1)],
        "frame_000002.png": [],
        "frame_000003.png": [],
    }


def test_mot_as_cvat_exports_it():
    assert labels(EXPORTS / "mot") == {
        "000001.png": [("car", BOX, 1)],
        "000002.png": [("car", [82, 30, 40, 40], 1), ("person", [10, 20, 8, 16], 2)],
        "000003.png": [("car", [150, 10, 20, 20], None, "crowd")],
        "000004.png": [],
    }


def test_dota_boxes_become_upright():
    # 40 by 20 at 30° is 40 cos 30° + 20 sin 30° wide, and 40 sin 30° + 20 cos 30° high.
    expected = [("car", [77.68, 31.34, 44.64, 37.32], None), ("person", [15, 17, 10, 6], None, "crowd")]
    assert labels(EXPORTS / "dota") == {"P1.png": expected}
    assert labels(EXPORTS / "dota", "val") == {"P2.png": []}


@pytest.mark.parametrize("name", ["cvat-video", "mot", "dota"])
def test_a_list_of_classes_does_not_make_a_folder_yolo(name):
    write(shutil.copytree(EXPORTS / name, Path("data")) / "classes.txt", "car\nperson")
    assert labels("data") == labels(EXPORTS / name)


def test_a_folder_that_has_yolo_labels_too_is_still_read_as_yolo():
    files = {"classes.txt": "car", "annotations.xml": cvat(image()), "labelTxt/a.txt": f"{CORNERS} car 0"}
    assert open_dataset(lay_out(files | yolo("images/a.jpg"))).layout == "YOLO"


def test_a_cvat_projects_frames_run_on_within_each_subset():
    tasks = "".join(
        f"<task><id>{id_}</id><size>2</size><subset>{subset}</subset><start_frame>{start}</start_frame>"
        f"<frame_filter>{step}</frame_filter><source>clip{id_}.mp4</source></task>"
        for id_, subset, start, step in [(1, "Test", 0, ""), (2, "Train", 10, "step=5"), (3, "Train", 0, "")]
    )
    tracks = track(10, 15, more='task_id="2" subset="Train"') + track(21, more='task_id="3" subset="Train"')
    files = {f"images/Train/frame_{n:06}.PNG": IMAGE for n in (10, 15, 20, 21)}
    files |= {"images/Test/frame_000001.PNG": IMAGE}  # frame 0 was deleted
    dataset = open_dataset(
        lay_out(files | {"annotations.xml": cvat(tracks, f"<project><tasks>{tasks}</tasks></project>")})
    )
    found = [(r["image_id"][-6:-4], r["group"], len(r["annotations"])) for r in dataset.records("train")]
    assert found == [("10", "clip2", 1), ("15", "clip2", 1), ("20", "clip3", 0), ("21", "clip3", 1)]
    assert [record["image_id"] for record in dataset.records("test")] == ["images/Test/frame_000001.PNG"]


@pytest.mark.parametrize(
    ("files", "expected", "note"),
    [
        (
            {"annotations.xml": cvat(image("frame_000004")), "images/frame_000004.PNG": IMAGE},
            {"train": {"images/frame_000004.PNG": [BOX]}},
            "",
        ),
        (
            {f"{s}/annotations.xml": cvat(image()) for s in ("train", "valid")}
            | {f"{s}/images/a.jpg": IMAGE for s in ("train", "valid")},
            {"train": {"train/images/a.jpg": [BOX]}, "val": {"valid/images/a.jpg": [BOX]}},
            "",
        ),
        (
            {"annotations.xml": cvat(image(more='subset="Night"') + image(more='subset="default"'))}
            | {"images/Night/a.jpg": IMAGE, "images/default/a.jpg": IMAGE},
            {"Night": {"images/Night/a.jpg": [BOX]}, "train": {"images/default/a.jpg": [BOX]}},
            "",
        ),
        (
            {
                "annotations.xml": cvat(
                    image(shapes='<ellipse label="a" cx="100" cy="50" rx="20" ry="10" rotation="90"/>' * 2)
                )
            }
            | {"a.jpg": IMAGE},
            {"train": {"a.jpg": [[90, 30, 20, 40]]}},
            "1 duplicate boxes",
        ),
        (
            {
                "annotations.xml": cvat(
                    image(shapes='<mask label="a" rle="1, 2, 2, 2, 5" left="10" top="20" width="4" height="3"/>')
                )
            },
            {"train": {"images/a.jpg": [[11, 20, 2, 2]]}},
            "",
        ),
        (
            {"annotations.xml": cvat(track(1)), "images/9.jpg": IMAGE, "images/10.jpg": IMAGE},
            {"train": {"images/10.jpg": [], "images/9.jpg": [BOX]}},
            "alphabetical order",
        ),
        (
            {"annotations.xml": cvat(track(0, 2), "<job><size>3</size></job>")},
            {"train": {f"images/frame_00000{n}.png": [BOX] * (n != 1) for n in range(3)}},
            "1 tracks skip frames",
        ),
        (
            {"gt/gt.txt": "2,1,80,30,40,40,1,1,1\n" * 2, "gt/labels.txt": "car"}
            | {"img1/frame_000000.PNG": IMAGE, "img1/frame_000001.PNG": IMAGE},
            {"train": {"img1/frame_000000.PNG": [], "img1/frame_000001.PNG": [BOX]}},
            "gt.txt, line 2",
        ),
        (
            {"gt/gt.txt": "1,1,80,30,40,40", "img1/0.jpg": IMAGE, "img1/1.jpg": IMAGE},
            {"train": {"img1/0.jpg": [BOX], "img1/1.jpg": []}},
            "frame 1 is taken to be 0.jpg",
        ),
        (
            {"val/train_station/gt/gt.txt": "1,1,80,30,40,40,1,4.4,5.5,0", "test/b/seqinfo.ini": ""},
            {"val": {"val/train_station/img1/000001.jpg": [BOX]}},
            "1 sequences are left out",
        ),
        (
            {"labelTxt/val/P1.txt": f"{CORNERS} ship", "labelTxt/train/P1.txt": "", "images/val/P2.png": IMAGE}
            | {"images/train/part1/P1.png": IMAGE, "images/val/P1.png": IMAGE},
            {"train": {"images/train/part1/P1.png": []}, "val": {"images/val/P1.png": [BOX]}},
            "1 images are left out",
        ),
    ],
)
def test_each_arrangement_is_read(files, expected, note):
    splits, notes = read(files)
    assert splits == expected
    assert note in notes if note else not notes


def test_motchallenge_scores_pedestrians_and_ignores_what_looks_like_one():
    rows = "1,1,80,30,40,40,1,1,0.9\n1,2,1,1,9,9,0,7,1\n1,3,5,5,9,9,0,3,1\n"  # 7 is a static person, and 3 a car
    info = "[Sequence]\nname=MOT17-02-DPM\nimDir=img1\nframeRate=30\nseqLength=2\nimWidth=200\nimHeight=100\nimExt=.jpg"
    root = lay_out({"train/MOT17-02-DPM/gt/gt.txt": rows, "train/MOT17-02-DPM/seqinfo.ini": info})
    expected = [("pedestrian", BOX, 1), ("pedestrian", [1, 1, 9, 9], 2, "crowd")]
    assert labels(root) == {"000001.jpg": expected, "000002.jpg": []}
    record = open_dataset(root).records("train")[0]
    assert (record["group"], record["width"], record["height"]) == ("MOT17-02", 200, 100)


def test_mot_classes_without_names_keep_their_numbers():
    dataset = open_dataset(lay_out({"gt/gt.txt": "1,1,80,30,40,40,1,4,1\n1,2,0,0,9,9,1,9,1\n1,3,5,5,9,9,0,0,1"}))
    assert (dataset.classes, dataset.category_ids) == (["class_4", "class_9"], [4, 9])
    assert dataset.records("train")[0]["ignore_regions"] == [[5, 5, 9, 9]]


def test_visdrones_videos():
    rows = "2,5,80,30,40,40,1,4,0,1\n1,0,0,0,50,20,0,0,0,0\n2,6,1,1,9,9,1,11,0,0\n2,8,3,3,9,9,0,1,0,0\n"
    files = {f"{VID}/sequences/uav1_v/{n:07}.jpg": IMAGE for n in (1, 2, 3)}
    root = lay_out(files | {f"{VID}/annotations/uav1_v{end}.txt": rows for end in ("", "_clean")})
    expected = [("car", BOX, 5), ("pedestrian", [3, 3, 9, 9], 8, "crowd")]
    assert labels(root, "val") == labels(root / VID, "val")
    assert labels(root, "val") == {"0000001.jpg": [], "0000002.jpg": expected, "0000003.jpg": []}
    dataset = open_dataset(root)
    assert dataset.protocol == "visdrone" and dataset.records("val")[0]["ignore_regions"] == [[0, 0, 50, 20]]
    write(Path("found.json"), [{"image_id": "uav1_v/2", "category_id": 4, "bbox": BOX, "score": 0.9}])
    assert score_files(root, Path("found.json"), result_ids="dataset")["overall"]["AP"] == 100


@pytest.mark.parametrize("sequence", ["images", "uav1_v"])
def test_tracks_are_scored(sequence):
    rows = "1,1,80,30,40,40,1,4,0,0\n2,1,82,30,40,40,1,4,0,0\n2,2,10,20,8,16,1,1,0,0"
    root = EXPORTS / "cvat-video" if sequence == "images" else lay_out({f"{VID}/annotations/uav1_v.txt": rows})
    write(Path(f"tracks/{sequence}.txt"), "1,4,80,30,40,40\n2,5,82,30,40,40\n")
    scores = score_files(root, Path("tracks"), protocol="mot")["overall"]
    assert (scores["FN"], scores["IDS"], scores["MOTA"]) == (1, 1, pytest.approx(100 / 3))


@pytest.mark.parametrize(
    "row",
    [
        f"{CORNERS} small vehicle 0",
        "80,30,120,30,120,70,80,70,small vehicle",
        "80,0;30;120;30;120;70;80;70;small vehicle;0",
    ],
)
def test_dotas_header_gives_conditions(row):
    texts = {
        "P1__1__0___0": f"\ufeffimagesource:GoogleEarth\r\ngsd:0.25\r\n\r\n{row}",
        "P2": "imagesource:GF\ngsd:null",
    }
    root = lay_out({f"train/labelTxt-v1.5/DOTA-v1.5_train/{name}.txt": text for name, text in texts.items()})
    assert labels(root)["P1__1__0___0.png"] == [("small vehicle", BOX, None)]
    found = [(record["group"], record["conditions"]) for record in open_dataset(root).records("train")]
    assert found == [("P1", {"imagesource": "GoogleEarth", "gsd": 0.25}), (None, {"imagesource": "GF"})]


REFUSED = {
    r"annotations\.xml, line 4: xtl must be a number": {"annotations.xml": cvat(image(shapes='\n<box label="a"/>'))},
    "line 3: frame 2 is not among the 2 frames": {"annotations.xml": cvat(track(2))},
    "which of the 1 images": {"annotations.xml": cvat(track(0)), "images/a.jpg": IMAGE},
    "Keep one of the two": {"a.xml": cvat(image()), "b.xml": cvat(image())},
    r"gt\.txt, line 3: the class must be 1 to 1": {"gt/gt.txt": "\n\n1,1,8,3,4,4,1,2,1", "gt/labels.txt": "car"},
    r"gt\.txt, line 1: the frame is past the 2": {"gt/gt.txt": "3,1,8,3,4,4", "seqinfo.ini": "seqLength=2"},
    r"gt\.txt, line 2: frame numbers": {"gt/gt.txt": "1,1,8,3,4,4\n0,1,8,3,4,4"},
    r"seqinfo\.ini, line 2": {"gt/gt.txt": "1,1,8,3,4,4", "seqinfo.ini": "[Sequence]\nimDir"},
    r"a\.txt, line 1: class 12": {f"{VID}/annotations/a.txt": "1,1,8,3,4,4,1,12,0,0"},
    "VID and MOT": {f"VisDrone2019-{task}-val/annotations/a.txt": "" for task in ("VID", "MOT")},
    r"a\.txt, line 2: expected x and y": {"labelTxt/a.txt": "gsd:1\n80 30 120 70 car 0"},
    "one version": {f"labelTxt-v{version}/a.txt": f"{CORNERS} car 0" for version in ("1.0", "1.5")},
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_fault_is_named(message):
    with pytest.raises(InputError, match=message):
        read(REFUSED[message])
