"""vantage check, split, label and download."""

import functools
import http.server
import json
import shutil
import threading
import zipfile
from pathlib import Path

import numpy as np
import pytest
from toys import SHARED, add_box, make_coco, make_hit_uav, needs_shared, save, write

from vantage.cli import main
from vantage.curation.checks import annotation_warnings
from vantage.curation.estimate import estimate_conditions
from vantage.data.condition_table import read_conditions
from vantage.data.dataset import new_record
from vantage.data.folder import all_frames, open_dataset
from vantage.data.nuisances import WEATHER, Nuisance


def check(capsys, folder, *more):
    capsys.readouterr()
    assert main(["check", str(folder), "--json", *more]) == 0
    return json.loads(capsys.readouterr().out)


def test_a_clean_dataset_has_its_counts_and_no_warning(tmp_path, capsys):
    report = check(capsys, make_coco(tmp_path, train=72))
    val = report["splits"]["val"]
    assert report["warnings"] == []
    assert (val["images"], val["boxes"], val["groups"], val["classes"]) == (6, 12, 2, {"square": 6, "bar": 6})
    assert val["conditions"]["weather"] == {"day": 3, "night": 3}
    assert 12 <= val["box_size"]["median"] <= 19


def test_each_planted_fault_is_found(tmp_path, capsys):
    data = make_coco(tmp_path)
    (data / "train/train_0.png").unlink()
    (data / "train/train_1.png").write_bytes((data / "train/train_1.png").read_bytes()[:300])
    document = json.loads((data / "annotations/instances_train.json").read_text())
    document["annotations"][4]["bbox"][3] = 0
    document["annotations"][6]["bbox"] = [90, 60, 96, 64]
    write(data / "annotations/instances_train.json", document)
    table = (data / "conditions.csv").read_text()
    write(
        data / "conditions.csv",
        table.replace("val_0.png,val0,20", "val_0.png,train0,20000").replace(",val1,", ",,") + "x.png,,,,",
    )
    warnings = check(capsys, data)["warnings"]
    for words in (
        ("missing", "train_0.png"),
        ("unreadable", "train_1.png"),
        ("degenerate", "train_2.png"),
        ("off the image", "train_3.png"),
        ("rare", "square (12)"),
        ("impossible", "20000", "millimetres"),
        ("group is unknown for 3 of 6",),
        ("leak", "train0"),
        ("match no image", "line 20"),
    ):
        assert sum(all(word in warning for word in words) for warning in warnings) == 1, words


@pytest.mark.parametrize("tied", [True, False])
def test_confounds_are_reported_only_where_they_are(tied):
    rng, records = np.random.default_rng(0), []
    for index in range(120):
        night, site, label = [index % 2] * 3 if tied else rng.integers(2, size=3)
        records.append(new_record(f"{index}.jpg", index, f"g{index}", light=("day", "night")[night], site="ab"[site]))
        add_box(records[-1], [0, 0, 9, 9], int(label))
    text = " ".join(
        annotation_warnings({"train": records}, ["car", "person"], [WEATHER, Nuisance("site", "site", ("a", "b"))])
    )
    assert (
        ("weather is confounded with site" in text) == ("weather is confounded with the object classes" in text) == tied
    )


@needs_shared
def test_hit_uavs_leak_and_confound_are_found_and_a_split_by_date_ends_the_leak(capsys):
    text = " ".join(check(capsys, SHARED / "hit-uav")["warnings"])
    assert "9 groups are in both train and val" in text
    assert "altitude is confounded with the object classes" in text and "weather is confounded with the group" in text
    assert main(["split", str(SHARED / "hit-uav"), "--output", "by-date"]) == 0
    report = check(capsys, "by-date")
    assert sum(split["images"] for split in report["splits"].values()) == 2319
    assert not any("leak" in warning for warning in report["warnings"])


def splits_of(folder):
    dataset = open_dataset(folder)
    splits = {split: dataset.records(split) for split in dataset.splits}
    groups = [{record["group"] for record in records} for records in splits.values()]
    assert sum(map(len, groups)) == len(set.union(*groups))
    return splits


def test_a_split_keeps_groups_whole_copies_nothing_and_is_not_replaced_unasked(tmp_path):
    data = make_coco(tmp_path / "data", train=48, val=12)
    assert main(["split", str(data), "--val", "0.2", "--test", "0.1"]) == 0
    splits = splits_of(data)
    assert {split: len(records) for split, records in splits.items()} == {"train": 42, "val": 12, "test": 6}
    assert len({record["image_id"] for records in splits.values() for record in records}) == 60
    assert len(list(data.rglob("*.png"))) == 60
    assert main(["split", str(data), "--test", "0"]) == 2
    assert main(["split", str(data), "--test", "0", "--overwrite"]) == 0
    assert list(splits_of(data)) == ["train", "val"]


def test_a_condition_is_held_out_without_cutting_a_group(tmp_path):
    data = make_coco(tmp_path / "data", train=48, val=12)
    assert main(["split", str(data), "--train-if", "light=day", "--train-if", "altitude_m<60", "--output", "held"]) == 0
    for split, records in splits_of("held").items():
        seen = {r["conditions"]["light"] == "day" and r["conditions"]["altitude_m"] < 60 for r in records}
        assert seen == {split != "test"}
    assert not (data / "splits").exists()


def test_frames_without_a_group_are_split_only_as_the_user_says(tmp_path, capsys):
    data = make_coco(tmp_path / "data", conditions=False)
    assert main(["split", str(data)]) == 2
    assert "18 of 18 frames have no group" in capsys.readouterr().err
    assert main(["split", str(data), "--by", r"_(\d+)"]) == 0
    assert sum(len({record["group"] for record in records}) for records in splits_of(data).values()) == 12


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--train-if", "altitude<60"], "Did you mean altitude_m"),
        (["--train-if", "light=dya"], "no frame has the light dya"),
        (["--train-if", "altitude_m<1000"], "Every frame"),
        (["--by", "light"], "cannot fill"),
        (["--val", "15"], "shares"),
    ],
)
def test_a_split_that_cannot_be_made_says_why(coco, capsys, more, message):
    assert main(["split", str(coco), "--output", "out", *more]) == 2
    assert message in capsys.readouterr().err
    assert not Path("out").exists()


def few_labelled(root):
    """Night frames are dark, and boxes shrink with altitude; `coin` is noise. 40 of 60 frames are labelled."""
    rng, truth, rows = np.random.default_rng(0), {}, ["file,group,light,altitude_m,coin"]
    write(root / "classes.txt", "car")
    for index in range(60):
        light, altitude = ("day", "night")[index % 2], float(rng.integers(30, 100))
        save(root / f"images/{index}.png", rng.integers(0, 200 - 150 * (index % 2), (32, 32, 3), dtype=np.uint8))
        write(root / f"labels/{index}.txt", f"0 0.5 0.5 {10 / altitude} {10 / altitude}")
        truth[f"{index}.png"] = light, altitude
        rows += [f"{index}.png,g{index // 4},{light},{altitude},{'ab'[index // 4 % 2]}"] if index < 40 else []
    write(root / "conditions.csv", "\n".join(rows) + "\n")
    return truth


def test_label_fills_in_what_it_can_learn_and_marks_it(tmp_path, capsys):
    truth = few_labelled(tmp_path)
    given = read_conditions(tmp_path / "conditions.csv")
    assert main(["label", str(tmp_path), "--backbone", "none"]) == 0
    assert "balanced accuracy" in capsys.readouterr().out
    once = (tmp_path / "conditions.csv").read_text()
    estimates = {one.column: one for one in estimate_conditions(tmp_path, backbone=None)}
    assert (tmp_path / "conditions.csv").read_text() == once  # estimates never train on estimates
    assert (estimates["light"].near, estimates["light"].far, estimates["light"].labelled) == (1, 1, 40)
    assert estimates["coin"].written == 0 and "chance" in estimates["coin"].problem

    assert read_conditions(tmp_path / "conditions.csv")[:40] == given
    estimated = [record for record in all_frames(open_dataset(tmp_path)) if "estimated" in record]
    assert len(estimated) == 20
    for record in estimated:
        light, altitude = truth[Path(record["file_name"]).name]
        assert record["conditions"] == {"light": light, "altitude_m": pytest.approx(altitude, abs=15)}
    assert any("estimates" in warning for warning in check(capsys, tmp_path)["warnings"])


def test_label_without_examples_says_what_to_write(tmp_path, capsys):
    assert main(["label", str(make_coco(tmp_path, conditions=False))]) == 2
    assert "conditions.csv" in capsys.readouterr().err


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves good.zip, which is laid out as the real archive, and broken ones."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    served = tmp_path / "served"
    make_hit_uav(served / "HIT-UAV/normal_json")
    write(served / "HIT-UAV/LICENSE", "terms")
    write(served / "HIT-UAV/yolo_labels/a.txt", "")
    shutil.make_archive(served / "good", "zip", served, "HIT-UAV")
    with zipfile.ZipFile(served / "good.zip", "a") as archive:
        archive.writestr("HIT-UAV/normal_json/../../../escaped.txt", "")
    (served / "cut.zip").write_bytes((served / "good.zip").read_bytes()[:5000])
    shutil.rmtree(served / "HIT-UAV/normal_json/val")
    shutil.make_archive(served / "partial", "zip", served, "HIT-UAV")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{httpd.server_port}"
        httpd.shutdown()


def test_download_leaves_a_dataset_that_opens(server, capsys, tmp_path):
    assert main(["download", "hit-uav", "--url", f"{server}/good.zip"]) == 0
    assert "CC BY 4.0" in capsys.readouterr().out
    assert sorted(path.name for path in Path("datasets/hit-uav").glob("[!.]*")) == [
        "LICENSE",
        "annotations",
        "train",
        "val",
    ]
    assert len(open_dataset("datasets/hit-uav").records("val")) == 4
    assert not list(tmp_path.rglob("escaped.txt"))
    assert main(["download", "hit-uav", "--url", f"{server}/good.zip"]) == 2


@pytest.mark.parametrize("name", ["cut.zip", "partial.zip", "absent.zip"])
def test_a_failed_download_leaves_nothing(server, name):
    assert main(["download", "hit-uav", "--url", f"{server}/{name}"]) == 2
    assert not Path("datasets").exists()


def test_lists_never_go_into_another_dataset_and_later_images_are_noticed(tmp_path, capsys):
    first, second = (make_coco(tmp_path / name, train=24) for name in "ab")
    assert main(["split", str(first), "--output", str(second)]) == 2
    assert main(["split", str(first)]) == 0
    make_coco(first, train=27)
    assert any("3 images are newer" in warning for warning in check(capsys, first)["warnings"])
