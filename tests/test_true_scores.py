"""A score is the right one, or comes with the reason why it is not."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from PIL import Image
from toys import TINY_FAST, make_coco, options, write

from ndft.cli import main
from vantage.errors import InputError
from vantage.scoring.files import score_files
from viewseg.cli import main as viewseg

BOX = [80, 30, 40, 40]


def read(path):
    return json.loads(Path(path).read_text())


def train(data, *more):
    return main(["train", "--config-file", "fast", "--dataset", str(data), *TINY_FAST, *more])


def yolo(labels, names="[person, car, boat]"):
    """A frame for each label, with one box."""
    Path("data/images/val").mkdir(parents=True)
    for index, label in enumerate(labels):
        Image.new("RGB", (200, 100)).save(f"data/images/val/f{index}.jpg")
        write(Path(f"data/labels/val/f{index}.txt"), f"{label} 0.5 0.5 0.2 0.4\n")
    return write(Path("data/data.yaml"), f"val: images/val\nnames: {names}\n").parent


def found(ids, names=None, box=BOX):
    entries = [{"image_id": f"f{i}", "category_id": id_, "bbox": box, "score": 0.9} for i, id_ in enumerate(ids)]
    return write(Path("r.json"), [e | ({"category_name": names[e["category_id"]]} if names else {}) for e in entries])


@pytest.fixture(scope="module")
def merged(trained, tmp_path_factory):
    run = tmp_path_factory.mktemp("merged") / "run"
    more = ["DATASETS.CLASSES", "{thing: [bar, square]}", "SOLVER.MAX_ITER", "30", "SOLVER.BASE_LR", "0.01"]
    assert train(trained[0], *more, "MODEL.WEIGHTS", str(trained[1]), "OUTPUT_DIR", str(run)) == 0
    return trained[0], run


def test_merged_classes_are_scored_as_the_run_scored_them_wherever_the_results_go(merged):
    data, run = merged
    expected = read(run / "results.json")
    assert list(expected["overall"]["classes"]) == ["thing"] and expected["overall"]["AP50"] > 20
    assert score_files(data, run).items() <= (expected | {"split": "val"}).items()
    assert main(["predict", str(run), str(data / "val"), "--output", "out", "--no-draw"]) == 0
    for results in (Path("out"), Path(shutil.copy(run / "inference/detections.json", "alone.json"))):
        assert score_files(data, results)["overall"] == expected["overall"]
    assert score_files(data, run, classes={"all": ["square", "bar"]})["overall"]["AP"] == expected["overall"]["AP"]


def test_a_run_of_release_0_3_0_gives_its_merges_through_its_config(merged):
    data, run = merged
    path = shutil.copytree(run, Path("old")) / "inference/detections.json"
    kept = ("image_id", "file_name", "category_id", "bbox", "score")
    write(path, [{key: entry[key] for key in kept} for entry in read(path)])
    assert score_files(data, Path("old"))["overall"] == read(run / "results.json")["overall"]


def test_names_decide_over_ids():
    data, results = yolo([0, 1, 2]), found([7, 0, 1], {7: "Person", 0: "CAR", 1: "ship"})
    scores = score_files(data, results)
    assert [one["AP"] for one in scores["overall"]["classes"].values()] == [100, 100, 0]
    assert "finds ship" in scores["warnings"][0] and "no detection of boat" in scores["warnings"][1]
    assert score_files(data, results, classes={"boat": ["ship"], "car": []})["overall"]["AP"] == 100
    with pytest.raises(InputError, match="--class person=dog"):
        score_files(data, found([0], {0: "dog"}))


@pytest.mark.parametrize(
    ("labels", "ids", "stated"),
    [
        ([0], [1], "from-1"),
        ([0, 1, 2], [1, 2, 3], "from-1"),
        ([0, 0, 1] * 9, [1, 1, 2] * 9, "from-1"),
        ([0] * 40 + [1, 2] * 6, [0] * 40 + [2, 1] * 6, "0=person, 2=car, 1=boat"),
    ],
)
def test_another_numbering_is_refused_until_it_is_stated(labels, ids, stated):
    data, results = yolo(labels), found(ids)
    with pytest.raises(InputError, match="--result-ids"):
        score_files(data, results)
    assert score_files(data, results, result_ids=stated)["overall"]["AP"] == pytest.approx(100)


def test_merging_classes_does_not_hide_ids_that_count_from_1():
    labels, merges = [0] * 30 + [1] * 12, {"vehicle": ["car", "van"]}
    data, results = yolo(labels, "[car, van, person]"), found([label + 1 for label in labels])
    with pytest.raises(InputError, match=r"from 1.*--result-ids"):
        score_files(data, results, classes=merges)
    assert score_files(data, results, classes=merges, result_ids="from-1")["overall"]["AP"] == pytest.approx(100)
    for ids in (labels, [0] * 42):  # a model of the dataset's classes, and one of the merged class
        assert score_files(data, found(ids), classes=merges)["overall"]["AP"] == pytest.approx(100)


def test_ids_that_went_through_an_array_of_floats_are_the_same_ids(coco):
    boxes = read(coco / "annotations/instances_val.json")["annotations"]
    entries = [box | {key: float(box[key]) for key in ("image_id", "category_id")} | {"score": 1} for box in boxes]
    assert score_files(coco, write(Path("r.json"), entries))["overall"]["AP"] == pytest.approx(100)


@pytest.mark.parametrize(("frames", "warning"), [([1, 3, 4, 5], "4 of the 5 images"), ([1, 3, 5], "one frame in 2")])
def test_a_skipped_file_is_not_taken_for_a_stride(frames, warning):
    write(Path("out/frames.csv"), "file,frame\n" + "".join(f"f{frame - 1}.jpg,{frame}\n" for frame in frames))
    found([0]).rename("out/detections.json")
    assert warning in score_files(yolo([0] * 5), Path("out"))["warnings"][0]


def test_a_detector_that_takes_a_rare_class_for_a_common_one_is_scored():
    scores = score_files(yolo([1] * 30 + [2] * 12), found([1] * 42))
    assert scores["overall"]["classes"]["boat"]["AP"] == 0


@pytest.mark.parametrize(
    ("box", "message"),
    [
        ([80, 30, 120, 70], "left, top, right, bottom"),
        ([100, 50, 40, 40], "a centre"),
        ([0.4, 0.3, 0.2, 0.4], "shares"),
    ],
)
def test_boxes_in_another_form_are_refused(box, message):
    with pytest.raises(InputError, match=message):
        score_files(yolo([0]), found([0], box=box))


def test_a_score_on_training_frames_says_so_everywhere_even_under_other_names(trained, capsys):
    data, run = trained
    other = make_coco(Path("other"), conditions=False)
    for index in range(2):
        shutil.copy(data / f"train/train_{index}.png", other / f"val/val_{index}.png")
    for index in range(2, 6):
        shutil.copy(data / f"val/val_{index}.png", other / f"val/val_{index}.png")
    groups = ["x", "x", "x", "train1", "new", "new"]
    write(other / "conditions.csv", "file,group\n" + "".join(f"val_{i}.png,{g}\n" for i, g in enumerate(groups)))
    shutil.copy(run / "model_final.pth", "alone.pth")
    assert main(["export", "alone.pth", "--output", "alone.onnx"]) == 0
    assert main(["predict", "alone.pth", "other/val", "--output", "found", "--no-draw"]) == 0
    expected = (
        "trained on 2 of these 6 frames",
        "2 of these 6 frames are from groups that the model trained on (train1, x)",
    )
    for model in ("alone.pth", "alone.onnx"):
        capsys.readouterr()
        assert main(["eval", model, "--dataset", "other", "OUTPUT_DIR", "out"]) == 0
        places = capsys.readouterr().out, Path("out/results.json").read_text(), Path("out/report.html").read_text()
        assert all(text in place for text in expected for place in places)
    for command in (["score", "other", "found"], ["compare", "out", "found"]):
        assert main(command) == 0
        assert all(text in printed for printed in [capsys.readouterr().out] for text in expected)
    assert read(run / "results.json")["warnings"] == []


def test_trainings_leak_reaches_its_results_and_a_fine_tune_remembers_its_start(trained):
    data = make_coco(Path("data"), train=60)
    write(data / "conditions.csv", "file,group\ntrain,one\nval,one\n")
    assert train(data, "MODEL.WEIGHTS", str(trained[1])) == 0
    assert "6 of these 6 frames are from groups" in read("output/fast/results.json")["warnings"][0]
    before, after = (torch.load(f"{run}/model_final.pth")["trained_on"] for run in (trained[1], "output/fast"))
    assert (len(before["groups"]), len(after["groups"]), len(after["frames"])) == (16, 17, 60)


def test_a_segmenter_remembers_too(segmenter_run):
    data, run = segmenter_run
    assert viewseg(["eval", str(run), "--dataset", str(data), "--split", "train", "OUTPUT_DIR", "out"]) == 0
    assert "trained on 30 of these 30 frames" in read("out/results.json")["warnings"][0]


def test_every_frame_is_in_a_row_of_each_condition():
    data = yolo([0] * 4)
    write(data / "conditions.csv", "file,altitude_m,altitude,light\nf0,20,,day\nf1,90,,\nf2,,High,fog\n")
    rows = score_files(data, found([0, 0, 0]))["conditions"]
    assert {name: (row["images"], row["AP"]) for name, row in rows["altitude"].items()} == {
        "below 60": (1, 100),
        "from 60": (1, 100),
        "high": (1, 100),
        "unknown": (1, 0),
    }
    assert {name: row["images"] for name, row in rows["weather"].items()} == {
        "day": 1,
        "night": 0,
        "fog": 1,
        "unknown": 2,
    }


def test_a_frame_that_cannot_be_read_is_named_beside_the_score(trained):
    data = shutil.copytree(trained[0], Path("data"))
    (data / "val/val_0.png").unlink()
    (data / "val/val_1.png").write_bytes((data / "val/val_1.png").read_bytes()[:200])
    assert main(["eval", str(trained[1]), "--dataset", "data", "OUTPUT_DIR", "out"]) == 2
    assert read("out/results.json")["warnings"] == [
        "2 frames could not be run, and their objects count as missed: val_0.png, val_1.png."
    ]


def test_results_for_part_of_a_split_say_so(trained):
    data, run = trained
    assert main(["predict", str(run), str(data / "val/val_[0-9].png"), "--output", "out", "--no-draw"]) == 0
    assert "10 of the 12 images" in score_files(data, Path("out"))["warnings"][0]


def test_a_comparison_names_what_differs(trained, capsys):
    data, run = trained
    assert train(data, *options("NDFT.GAMMA.view 0.1 OUTPUT_DIR b")) == 0
    config = Path("b/inference/config.yaml")  # these boxes do not shrink with height, so neither run has ranging
    write(config, config.read_text().replace("RANGING:\n    ENABLED: false", "RANGING:\n    ENABLED: true"))
    shutil.copy("b/inference/detections.json", "c.json")
    capsys.readouterr()
    assert main(["compare", f"a={run}", "b=b", "c=c.json"]) == 0
    for text in (capsys.readouterr().out, Path("output/comparison.html").read_text()):
        assert "flight logs (off → on), the adversary (none → view γ = 0.1)" in text
        assert "SOLVER.MAX_ITER (160 → 8)" in text and "cannot tell which" in text
        assert "of c come without a config" in text
