"""The studies in benchmarks/, on toy data and tiny models."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from toys import NARROW_RESNET, TINY_FAST, TINY_PAPER, make_uavdt, save, scene, write

from vantage.data.dataset import new_record
from vantage.files import read_yaml

BENCHMARKS = Path(__file__).resolve().parents[1] / "benchmarks"


@pytest.fixture
def shifts(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS / "robustness")
    import shifts

    return shifts


def test_folds_keep_dates_whole_test_each_once_and_screen_on_other_frames(shifts):
    frames = [new_record(f"{date}_{index}.jpg", 0, str(date)) for date in range(9) for index in range(8)]
    tested = []
    for fold in shifts.folds_of(shifts.SHIFTS["altitude"]):
        train, test = ({record["group"] for record in part} for part in fold.by_date(frames, 4))
        assert len(train) == 6 and not train & test
        tested += fold.by_date(frames, 4)[1]
    assert sorted(record["group"] for record in tested) == [str(date) for date in range(9) for _ in range(2)]
    screened = shifts.screening_fold(shifts.SHIFTS["altitude"]).by_date(frames, 4)[1]
    assert screened and not [record for record in screened if record in tested]


@pytest.mark.slow
def test_table_4_branches_every_arm_from_one_warm_up(tmp_path):
    command = [sys.executable, BENCHMARKS / "table4.py", make_uavdt(tmp_path / "data"), *TINY_PAPER, *NARROW_RESNET]
    table = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert all(word in table for word in ("A+V+W", "weather: night", "overall"))
    configs = [
        read_yaml(path) for path in tmp_path.glob("output/table4/*/config.yaml") if path.parent.name != "warm-up"
    ]
    assert len(configs) == 8
    assert {(cfg["MODEL"]["WEIGHTS"], cfg["SOLVER"]["MAX_ITER"]) for cfg in configs} == {("output/table4/warm-up", 2)}


@pytest.mark.slow
def test_the_robustness_study_runs_its_arms_in_other_processes_and_compares_them(tmp_path):
    rng, images, boxes = np.random.default_rng(0), [], []
    for number in range(54):
        name = f"0_{60 + 60 * (number // 2 % 2)}_90_0_{number:05}.jpg"
        save(tmp_path / "data/train" / name, scene(rng)[0])
        images.append(
            {"id": number, "filename": name, "width": 96, "height": 64, "date_captured": f"2021010{1 + number // 18}"}
        )
        boxes += [
            {"id": 4 * number + n, "image_id": number, "category_id": n, "bbox": [20 * n, 9, 16, 16]} for n in range(4)
        ]
    classes = [{"id": n, "name": name} for n, name in enumerate(["Person", "Car", "Bicycle", "OtherVehicle"])]
    write(
        tmp_path / "data/annotations/train.json",
        json.dumps({"images": images, "annotation": boxes, "categories": classes}),
    )
    command = [sys.executable, BENCHMARKS / "robustness/study.py", "data", "--shifts", "altitude", "--stride", "2"]
    table = subprocess.run([*command, "--options", *TINY_FAST], capture_output=True, text=True, check=True).stdout
    assert "Altitude: unseen" in table and "… heights ×1.5" in table
