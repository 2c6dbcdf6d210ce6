"""Runs that are cut off, and the folders that they are in."""

import itertools
import json
import os
import shutil
import signal
from pathlib import Path

import pytest
import torch
from processes import STATUS, finish, start
from toys import OPPOSED, TINY_FAST, TINY_SEGMENTER, make_climbs, make_coco, options, same_weights, write

from ndft.cli import main
from ndft.project import NDFT
from vantage.engine.scorer import Evaluation
from vantage.engine.trainer import PhasedTrainer
from viewseg.cli import main as viewseg

# 2 steps of the detector; then twice 2 of the heads and 3 against them.
NDFT_PHASES = [*OPPOSED, *options("NDFT.RESTART_PERIOD 3 NDFT.MONITOR.MAX_STEPS 2 SOLVER.CHECKPOINT_PERIOD 2")]


def train(data, *more):
    return ["train", "--config-file", "fast", "--dataset", str(data), *more]


def cut_off_and_resumed(program, command, mishaps):
    assert finish(start(program, [*command, "OUTPUT_DIR", "whole"])) == 0
    again = [*command, "OUTPUT_DIR", "parts", "--resume"]
    for when, way in mishaps:
        assert finish(start(program, again, way=way, when=when)) == STATUS[way], (when, way)
        assert "Traceback" not in (log := Path("stderr.txt").read_text())
        assert way != "full disk" or "model_last.pth" in log
    assert finish(start(program, again)) == 0
    assert "from step 0" not in Path("stderr.txt").read_text()
    assert same_weights("whole", "parts")
    assert Path("parts/results.json").read_text() == Path("whole/results.json").read_text()
    assert sorted(path.name for path in Path("parts").glob("*.pth*")) == ["model_final.pth", "model_last.pth"]
    steps = [json.loads(line)["iteration"] for line in Path("parts/metrics.json").read_text().splitlines()]
    assert steps == sorted(set(steps))


@pytest.mark.parametrize(("schedule", "ways"), [("monitor", list(STATUS)), ("replay", list(STATUS)[::-1])])
def test_ndft_killed_at_every_step_ends_with_the_same_weights(coco, schedule, ways):
    mishaps = [*zip(range(12), itertools.cycle(ways)), ("ndft.project:NDFT.evaluate", "SIGKILL")]
    cut_off_and_resumed("ndft", train(coco, *TINY_FAST, *NDFT_PHASES, "NDFT.SCHEDULE", schedule), mishaps)


def test_viewseg_killed_at_every_step_and_while_labelling_ends_with_the_same_weights(tmp_path):
    mishaps = list(zip(range(12), itertools.cycle(STATUS)))
    for place in (6, 3):
        mishaps.insert(place, ("viewseg.labels.belief:Belief.to_mask", "SIGKILL"))
    command = train(make_climbs(tmp_path / "climbs"), *TINY_SEGMENTER, "SOLVER.CHECKPOINT_PERIOD", "2")
    cut_off_and_resumed("viewseg", command, mishaps)


def test_two_runs_cannot_share_a_folder(coco, capsys):
    command = train(coco, *TINY_FAST, *NDFT_PHASES, "--resume")
    first = start("ndft", command, way="SIGSTOP", when=2)
    while first.is_alive() and not Path("output/fast/model_last.pth").exists():
        first.join(0.05)
    try:
        assert main(command) == 2
        assert "Another run is using output/fast" in capsys.readouterr().err
    finally:
        os.kill(first.pid, signal.SIGKILL)
        first.join()
    assert main(command) == 0


@pytest.mark.parametrize("name", ["config.yaml", "results.json", "model_0004999.pth"])
@pytest.mark.parametrize("flags", [[], ["--resume"]])
def test_a_run_replaces_nobody_elses_files(coco, name, flags):
    mine = write(Path("output/fast", name), "mine")
    assert main(train(coco, *TINY_FAST, *flags)) == 2
    assert [(path, path.read_text()) for path in mine.parent.iterdir()] == [(mine, "mine")]


def test_resuming_names_a_nuisance_that_was_added(coco, capsys):
    command = train(coco, *TINY_FAST, "DATASETS.TEST", "()", "NDFT.GAMMA", "{}", "NDFT.GAMMA.view", "0.1")
    assert main(command) == 0
    assert main([*command, "NDFT.GAMMA.weather", "0.1", "--resume"]) == 2
    assert "NDFT.GAMMA.weather was not set and is now 0.1" in capsys.readouterr().err


def test_the_best_model_is_kept_through_a_resume(coco, monkeypatch):
    scores, seen, evaluate = [10.0, 30.0, KeyboardInterrupt, 20.0, 25.0], [], NDFT.evaluate

    def scripted(self, cfg, model, *others):
        if (score := scores.pop(0)) is KeyboardInterrupt:
            raise score
        seen.append({name: tensor.clone() for name, tensor in model.state_dict().items()})
        real = evaluate(self, cfg, model, *others)
        return Evaluation(real.results | {"overall": real.results["overall"] | {"AP": score}}, real.report)

    monkeypatch.setattr(NDFT, "evaluate", scripted)
    command = train(coco, *TINY_FAST, *options("NDFT.GAMMA {} TEST.EVAL_PERIOD 2 SOLVER.CHECKPOINT_PERIOD 2 --resume"))
    assert (main(command), main(command), scores) == (130, 0, [])
    best = torch.load("output/fast/model_best.pth")
    assert (best["best"]["step"], best["best"]["score"]) == (4, 30)
    assert all(torch.equal(tensor, seen[1][name]) for name, tensor in best["model"].items())
    scores.append(99.0)
    assert main([*command, "DATASETS.TEST", "train"]) == 0
    assert torch.load("output/fast/model_best.pth")["best"] == best["best"]


def stopped_after(monkeypatch, step, command, program=main):
    run_step = PhasedTrainer.run_step

    def until_then(trainer):
        if trainer.iter == step:
            raise KeyboardInterrupt
        run_step(trainer)

    with monkeypatch.context() as patch:
        patch.setattr(PhasedTrainer, "run_step", until_then)
        assert program(command) == 130


def edit_training_boxes(data, edit):
    document = json.loads((path := data / "annotations/instances_train.json").read_text())
    write(path, document | {"annotations": list(map(edit, document["annotations"]))})


CHANGES = {
    "1 frame removed": lambda data: (data / "train/train_3.png").unlink(),
    "28 frames added": lambda data: make_coco(data, train=40),
    "12 frames with other labels": lambda data: edit_training_boxes(
        data, lambda box: box | {"category_id": 10 - box["category_id"], "bbox": [*box["bbox"][:2], 5, 5]}
    ),
    "12 frames with other labels or conditions": lambda data: (data / "conditions.csv").unlink(),
}


@pytest.mark.parametrize("change", CHANGES)
def test_resuming_keeps_what_was_fitted_and_says_that_the_data_changed(monkeypatch, capsys, change):
    data = make_coco(Path("data"))
    command = train(data, *TINY_FAST, *options("INPUT.SCALE 0 SOLVER.CHECKPOINT_PERIOD 2 --resume"))
    stopped_after(monkeypatch, 5, command)
    fitted = Path("output/fast/config.yaml").read_text()
    CHANGES[change](data)
    assert main(command) == 0
    assert f"The training data changed after step 4: {change}" in capsys.readouterr().err
    assert change in Path("output/fast/results.json").read_text()
    assert Path("output/fast/config.yaml").read_text() == fitted


def test_resuming_refuses_other_classes_but_not_a_smaller_pass(monkeypatch, capsys):
    command = train(data := make_coco(Path("data")), *TINY_FAST, *options("SOLVER.CHECKPOINT_PERIOD 2 --resume"))
    stopped_after(monkeypatch, 5, command)
    assert main([*command, "SOLVER.IMS_PER_PASS", "2"]) == 0
    assert "changed" not in capsys.readouterr().err
    for path in data.glob("annotations/*.json"):
        write(path, path.read_text().replace("square", "x").replace('"bar"', '"square"').replace('"x"', '"bar"'))
    assert main(command) == 2
    assert "its classes are square, bar, but the dataset's are now bar, square" in capsys.readouterr().err


def test_a_run_of_release_0_3_0_resumes_to_the_same_weights(coco, monkeypatch):
    command = train(coco, *TINY_FAST, *options("INPUT.SCALE 0 SOLVER.CHECKPOINT_PERIOD 2 --resume"))
    stopped_after(monkeypatch, 5, command)
    last = torch.load("output/fast/model_last.pth")
    del last["trained_on"], last["trainer"]["history"]
    torch.save(last, "output/fast/model_last.pth")
    Path("output/fast/.vantage-outputs.json").unlink()
    assert main([*command, "SOLVER.BASE_LR", "0.5"]) == 2
    assert main(command) == main([*command, "OUTPUT_DIR", "whole"]) == 0
    assert same_weights("output/fast", "whole")


def test_viewseg_labels_anew_when_it_resumes_with_other_frames(monkeypatch, capsys):
    data = make_climbs(Path("climbs"))
    command = train(data, *TINY_SEGMENTER, *options("SOLVER.CHECKPOINT_PERIOD 2 --resume"))
    stopped_after(monkeypatch, 11, command, viewseg)
    for kind in ("images", "masks"):
        shutil.rmtree(data / kind / "train/train0")
    make_climbs(Path("more"), train=6, poses=7)
    shutil.copytree("more/images/train/train5", data / "images/train/a")
    shutil.copytree("more/masks/train/train5", data / "masks/train/a", ignore=shutil.ignore_patterns("[1-9].png"))
    assert viewseg(command) == 0
    assert "7 frames added, 5 frames removed" in (log := capsys.readouterr().err) and "Skipped" not in log


def test_a_damaged_training_image_is_named_and_skipped(capsys):
    path = make_coco(Path("data")) / "train/train_3.png"
    path.write_bytes(path.read_bytes()[:200])
    assert main(train("data", *TINY_FAST)) == 0
    assert f"Skipped {path.absolute()}" in capsys.readouterr().err
