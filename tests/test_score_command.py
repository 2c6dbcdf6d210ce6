import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
from toys import SHARED, TINY_FAST, make_coco, make_uavdt, make_visdrone, needs_shared, write

from ndft.cli import main
from vantage.data.layouts.uavdt import TEST_SEQUENCES


@pytest.fixture
def scored(capsys):
    def score(*arguments):
        capsys.readouterr()
        assert main(["score", *map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return score


def perfect(data, key="image_id"):
    document = json.loads((data / "annotations/instances_val.json").read_text())
    names = {image["id"]: image["file_name"] for image in document["images"]}
    return [
        {key: box["image_id"] if key == "image_id" else names[box["image_id"]]}
        | {"category_id": box["category_id"], "bbox": box["bbox"], "score": 1}
        for box in document["annotations"]
    ]


def uavdt_truth_as_results(root, folder, names):
    for name in names:
        rows = (line.split(",") for line in (root / f"GT/{name}_gt_whole.txt").read_text().split())
        write(folder / f"{name}.txt", "".join(f"{row[0]},-1,{','.join(row[2:6])},1,1,-1\n" for row in rows))
    return folder


@pytest.mark.parametrize("key", ["image_id", "file_name"])
def test_json_results_are_scored_by_condition_without_images(tmp_path, scored, key):
    data = make_coco(tmp_path / "data")
    for split in ("train", "val"):
        shutil.rmtree(data / split)
    results = scored(data, write(tmp_path / "r.json", [e for i, e in enumerate(perfect(data, key)) if i // 2 % 2 == 0]))
    assert {light: scores["AP"] for light, scores in results["conditions"]["weather"].items()} == {
        "day": 100,
        "night": 0,
    }
    assert (results["protocol"], results["split"], results["warnings"]) == ("coco", "val", [])


def test_scoring_imports_no_torch(coco, tmp_path):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "ndft.cli",
        "score",
        coco,
        write(tmp_path / "r.json", perfect(coco)),
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "100.0" in done.stdout and " torch\n" not in done.stderr


def test_a_runs_and_predicts_detections_score_as_the_run_did(trained, scored):
    data, run = trained
    assert main(["predict", str(run), str(data / "val"), "--output", "out", "--no-draw"]) == 0
    expected = json.loads((run / "results.json").read_text())
    assert scored(data, run, "--output", "scored").items() >= expected.items()
    assert scored(data, "out")["overall"]["AP"] == pytest.approx(expected["overall"]["AP"], abs=0.01)


@pytest.mark.parametrize(("make", "protocol"), [(make_uavdt, "uavdt"), (make_visdrone, "visdrone")])
def test_training_on_a_benchmark_writes_a_submission_that_scores_the_same(trained, tmp_path, scored, make, protocol):
    data = make(tmp_path / "data")
    more = ["MODEL.WEIGHTS", str(trained[1]), "SOLVER.MAX_ITER", "30", "SOLVER.BASE_LR", "0.01"]
    assert main(["train", "--config-file", "fast-baseline", "--dataset", str(data), *TINY_FAST, *more]) == 0
    run = Path("output/fast-baseline")
    expected = json.loads((run / "results.json").read_text())
    assert expected["protocol"] == protocol and expected["overall"]["AP50"] > 10
    for results in (run / "inference/submission", run / "inference/detections.json"):
        assert scored(data, results, "--output", "scored").items() >= expected.items()
    row = next((run / "inference/submission").iterdir()).read_text().splitlines()[0].split(",")
    assert (len(row), row[-2:]) == {"uavdt": (9, ["1", "-1"]), "visdrone": (8, ["-1", "-1"])}[protocol]


def test_missing_results_count_as_missed_and_an_incomplete_split_is_named(tmp_path, scored):
    data = make_uavdt(tmp_path / "data")
    folder = uavdt_truth_as_results(data, tmp_path / "r", ["M0101", "M0201"])
    with (folder / "M0101.txt").open("a") as file:
        file.write("4,-1,0,0,50,50,2,1,-1\n")  # past the last labelled frame
    results = scored(data, folder, "--split", "trainval", "--nuisance", "fog")
    assert results["overall"]["AP70"] == pytest.approx(200 / 3)
    assert {name: scores["AP70"] for name, scores in results["conditions"]["fog"].items()} == {"no": 100, "yes": 0}
    assert "M0202.txt" in results["warnings"][0] and "3 of UAVDT's 30 sequences" in results["warnings"][1]


def test_merged_classes_and_given_edges_apply(coco, tmp_path, scored):
    swapped = write(
        tmp_path / "r.json", [entry | {"category_id": 10 - entry["category_id"]} for entry in perfect(coco)]
    )
    assert scored(coco, swapped, "--result-ids", "dataset")["overall"]["AP"] == 0
    results = scored(coco, swapped, "--class", "thing=square,bar", "--nuisance", "altitude_m=60,200")
    assert [(s["images"], s["AP"]) for s in results["conditions"]["altitude_m"].values()] == [
        (4, 100),
        (2, 100),
        (0, None),
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"category_id": 0}, "a category_id is 0, but the dataset's ids are 3, 7"),
        ({"bbox": [1, 2, 3]}, "detection 1: expected"),
        ({"score": float("nan")}, "detection 1: expected"),
        ({"image_id": 9999}, "names no image"),
        ({"image_id": None}, "neither file_name nor image_id"),
    ],
)
def test_bad_results_are_refused_with_their_cause(coco, tmp_path, capsys, change, message):
    assert main(["score", str(coco), str(write(tmp_path / "r.json", [perfect(coco)[0] | change]))]) == 2
    assert message in capsys.readouterr().err


@needs_shared
def test_real_visdrone_ground_truth_scores_100(scored):
    results = scored(SHARED / "visdrone", SHARED / "visdrone/VisDrone2019-DET-val/annotations")
    assert (results["overall"]["AP"], results["overall"]["images"], results["warnings"]) == (
        pytest.approx(100),
        548,
        [],
    )


@needs_shared
def test_real_uavdt_ground_truth_scores_100_less_what_the_ignore_rule_removes(tmp_path, scored):
    with tarfile.open(SHARED / "uavdt/GT.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")

    names = [name for name in TEST_SEQUENCES if (tmp_path / f"GT/{name}_gt_whole.txt").exists()]
    removed = total = 0
    for name in names:
        boxes = np.loadtxt(tmp_path / f"GT/{name}_gt_whole.txt", delimiter=",")
        frame, _, x, y, w, h = boxes[:, :6].T.copy()
        inside = np.zeros(len(boxes), bool)
        for line in (tmp_path / f"GT/{name}_gt_ignore.txt").read_text().split():
            at, _, left, top, width, height = map(int, line.split(",")[:6])
            inside |= (frame == at) & (x > left) & (y > top) & (x + w < left + width) & (y + h < top + height)
        removed, total = removed + inside.sum(), total + len(boxes)
    results = scored(tmp_path, uavdt_truth_as_results(tmp_path, tmp_path / "r", names))
    assert results["overall"]["AP70"] == pytest.approx(100 * (1 - removed / total))
    assert f"{len(names)} of UAVDT's 20 sequences" in results["warnings"][0]


def test_ids_that_fit_two_splits_need_the_split_named(tmp_path, capsys, scored):
    data = make_coco(tmp_path / "data", conditions=False)
    shutil.copy(data / "annotations/instances_val.json", data / "annotations/instances_test.json")
    results = write(tmp_path / "r.json", perfect(data))
    assert main(["score", str(data), str(results)]) == 2
    assert "both val and test" in capsys.readouterr().err
    assert scored(data, results, "--split", "test")["overall"]["AP"] == 100


def test_yolo_labels_whose_image_is_unreadable_are_not_dropped_from_the_score(tmp_path, capsys):
    for name, text in {"classes.txt": "car", "images/a.jpg": "junk", "labels/a.txt": "0 .5 .5 .1 .1"}.items():
        write(tmp_path / "data" / name, text)
    assert main(["score", "data", str(write(tmp_path / "r.json", []))]) == 2
    assert "a.jpg" in capsys.readouterr().err
