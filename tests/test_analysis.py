"""Thresholds, kinds of error and ceilings, and the report that anyone's detections get."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit
from toys import add_box, write

from ndft.cli import main
from vantage.data.dataset import new_record
from vantage.data.folder import open_dataset
from vantage.data.nuisances import Nuisance
from vantage.errors import InputError
from vantage.scoring.analysis import Analysis
from vantage.scoring.boxes import BoxTable
from vantage.scoring.files import score_files
from vantage.scoring.protocols import coco as coco_protocol
from vantage.scoring.summary import score


def analysed(objects, found, heights=(50,), stored=None):
    """Objects are (frame, label, box), and detections (frame, label, box, score)."""
    records = [new_record(f"{n}.jpg", n, f"flight{n % 12}") for n in range(len(heights))]
    for record, height in zip(records, heights, strict=True):
        record["conditions"]["altitude_m"] = float(height)
    for frame, label, box in objects:
        add_box(records[frame], box, label)
    table = BoxTable.from_rows([[frame, label, *box, chance] for frame, label, box, chance in found])
    return Analysis.of(score(records, table, ["car", "van"], [], coco_protocol()), stored)


def at(place, shift=0):
    return [100 * place + shift, 0, 20, 20]


@pytest.mark.parametrize(
    ("kind", "wrong", "cost"),
    [
        ("background", (0, 0, at(7), 0.9), 25),  # the car is second, so its precision is a half
        ("loose box", (0, 0, at(0, 12), 0.9), 25),
        ("wrong class", (0, 0, at(1), 0.9), 25),
        ("both", (0, 0, at(1, 12), 0.9), 25),
    ],
)
def test_each_false_alarm_is_charged_to_its_own_kind(kind, wrong, cost):
    costs = analysed([(0, 0, at(0)), (0, 1, at(1))], [wrong, (0, 0, at(0), 0.5), (0, 1, at(1), 0.5)]).costs[-1]
    assert costs == pytest.approx(dict.fromkeys(costs, 0) | {kind: cost})


def test_a_duplicate_a_miss_and_a_van_that_was_taken_for_a_car():
    objects = [(0, 0, at(0)), (0, 0, at(1)), (0, 1, at(2)), (0, 1, at(3))]
    found = [(0, 0, at(0), 0.9), (0, 0, at(0, 1), 0.8), (0, 0, at(1), 0.7), (0, 0, at(2), 0.6)]
    analysis = analysed(objects, found, stored={"car": 0.5, "van": 0.5})
    costs = analysis.costs[-1]
    assert costs["duplicate"] == pytest.approx(100 * 50 / 101 / 3 / 2)  # the cars' precision is 2/3 past half recall
    assert costs["wrong class"] == pytest.approx(100 * 51 / 101 / 2) and costs["missed"] == 0  # no van is found anyway
    assert analysis.mistakes.confusion(analysis.thresholds).tolist() == [[2, 0, 0], [1, 0, 1], [1, 0, 0]]
    assert analysis.precision_and_recall(np.ones(1, int))[:, 0].tolist() == [50, 100]


def test_small_objects_are_scored_apart_from_large_ones():
    objects = [(0, 0, [0, 0, 10, 10]), (0, 0, [50, 0, 40, 40])]
    groups = analysed(objects, [(0, 0, [200, 0, 40, 40], 0.9), (0, 0, [50, 0, 40, 40], 0.8)]).mistakes.by_size()
    assert groups == [(None, 0), (0, 1), (None, 0), (50, 1), (None, 0)]


def test_each_class_gets_the_threshold_between_its_hits_and_its_false_alarms():
    objects = [(0, n % 2, at(n)) for n in range(60)]
    found = [(0, label, box, (0.3, 0.9)[label]) for _, label, box in objects]
    found += [(0, n % 2, at(n), (0.1, 0.7)[n % 2]) for n in range(70, 90)]
    assert analysed(objects, found).thresholds == pytest.approx([0.2, 0.8], abs=0.011)
    assert analysed(objects, []).thresholds.tolist() == [0.5, 0.5]


def test_the_ceiling_is_where_a_known_recall_crosses_nine_in_ten():
    rng = np.random.default_rng(0)
    heights = rng.uniform(30, 120, 240)
    objects = [(frame, 0, [100 * n, 0, 900 / h, 900 / h]) for frame, h in enumerate(heights) for n in range(12)]
    chances = expit(np.log(9) - 4 * np.log(heights / 60))  # 90% at 60 m, and 50% at 104
    found = [(*one, 0.9) for one in objects if rng.random() < chances[one[0]]]
    analysis = analysed(objects, found, heights)
    low, high = analysis.ceiling("car", 90).interval_m
    assert 50 < low <= 60 <= high < 70 and list(analysis.by_height) == ["car"]
    assert analysis.results()["ceilings_m"]["car"]["50"] == pytest.approx(104, abs=6)
    assert analysed(objects, [(*one, 0.9) for one in objects], heights).ceiling("car", 90).height_m == np.inf


def test_rows_read_with_their_units():
    view = Nuisance.from_config("view", {"EDGES": [-70, -50]}, "pitch_deg")
    assert list(view.wordings().values()) == ["steeper than 70°", "50–70° down", "50° down or flatter"]
    named = Nuisance("altitude", "altitude_m", ("low", "middle", "high"), (40, 80))
    assert named.wordings()["middle"] == "middle, 40–80 m"


def yolo_results(coco, row="{label} {x} {y} {width} {height} 0.9\n", shift=0):
    for record in open_dataset(coco).records("val"):
        text = ""
        for box in (box for box in record["annotations"] if not box["iscrowd"]):
            left, top, width, height = np.divide(box["bbox"], [record["width"], record["height"]] * 2).tolist()
            label = (box["category_id"] + shift) % 2
            text += row.format(
                label=label, left=left, top=top, x=left + width / 2, y=top + height / 2, width=width, height=height
            )
        write(Path("predict/labels", f"{Path(record['file_name']).stem}.txt"), text)
    return Path("predict")


def test_yolos_text_files_get_the_whole_report_without_pytorch(coco):
    arguments = ["score", str(coco), str(yolo_results(coco)), "--output", "out"]
    script = "import sys; sys.modules.update(torch=None, detectron2=None); import ndft.cli; "
    script += f"sys.exit(ndft.cli.main({arguments}))"
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
    results, page = json.loads(Path("out/results.json").read_text()), Path("out/report.html").read_text()
    assert results["overall"]["AP"] == pytest.approx(100) and not any(results["error_costs"].values())
    assert all(title in page for title in ("How to fly", "What goes wrong", "Thresholds", "data:image/jpeg"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"row": "{label} {x} {y} {width} {height}\n"}, "save_conf=True"),
        ({"row": "{label} {left} {top} {width} {height} 1\n"}, "must be a centre"),
        ({"shift": 1}, "number its classes otherwise"),
    ],
)
def test_yolos_files_without_scores_or_with_other_numbers_are_refused(coco, options, cause):
    with pytest.raises(InputError, match=cause):
        score_files(coco, yolo_results(coco, **options))


def test_a_report_of_no_detections_at_all(coco):
    assert main(["score", str(coco), str(write(Path("none.json"), "[]")), "--output", "out"]) == 0
    assert json.loads(Path("out/results.json").read_text())["error_costs"]["missed"] == 100
