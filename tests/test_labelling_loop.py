"""From a model to pre-labels, to the frames worth labelling, and on to a fine-tuned model."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
import worlds
from toys import make_coco, make_video, options, write
from worlds import camera, detector, film, photograph

from ndft.cli import main
from ndft.project import NDFT
from vantage.cli import main as vantage
from vantage.curation.choice import Choice
from vantage.curation.choosing import Candidate, choose_frames
from vantage.curation.extract import extract_frames
from vantage.data.folder import all_frames, open_dataset
from vantage.detect import load_detector
from vantage.detect.predict import predict
from vantage.errors import InputError
from vantage.files import read_json
from vantage.footage.arguments import Footage
from vantage.models.checkpoint import read_checkpoint
from vantage.models.jobs import Job


@pytest.mark.parametrize("form", ["coco", "yolo", "voc"])
def test_pre_labels_are_read_back_with_their_conditions_and_hold_no_position(form):
    film("in/a b.mp4", [camera(0, 0), camera(0, 1)], lambda time: [(5, 5)] if time else [])
    photograph("in/site/p.jpg", camera(0, 0, height=50), [(0, 0), (9, 0)])
    predict(detector("a <car>"), Footage(["in"], Path("out")), labels=form)
    dataset = open_dataset("out")
    records = {Path(record["file_name"]).name: record for record in all_frames(dataset)}
    assert list(dataset.classes) == ["a <car>"] and sorted(records) == [
        "a_b_000001.jpg",
        "a_b_000002.jpg",
        "site_p.jpg",
    ]
    assert [len(records[name]["annotations"]) for name in sorted(records)] == [0, 1, 2]
    found = [entry["bbox"] for entry in read_json(Path("out/detections.json")) if entry["file_name"] == "site/p.jpg"]
    assert np.array([box["bbox"] for box in records["site_p.jpg"]["annotations"]]) == pytest.approx(
        np.array(found), abs=0.01
    )
    assert (records["site_p.jpg"]["conditions"]["altitude_m"], records["a_b_000002.jpg"]["group"]) == (50, "a b")
    assert not any(re.search(rb"(?i)latitude|40\.4000", path.read_bytes()) for path in Path("out").rglob("*.*"))
    predict(detector(), Footage(["in/site"], Path("out"), drawn=False))
    assert len(all_frames(open_dataset("out"))) == 3  # a later job leaves them alone
    for inputs, other, cause in (
        ("in", "voc" if form == "coco" else "coco", "already holds"),
        ("out", form, "would replace"),
    ):
        with pytest.raises(InputError, match=cause):
            predict(detector(), Footage([inputs], Path("out")), labels=other)
    write(Path("in/conditions.csv"), "file,group\nsite,north")
    predict(detector(), Footage(["in/site"], Path("out")), labels=form)
    assert [record["group"] for record in all_frames(open_dataset("out"))] == ["north"]


def test_a_run_stores_its_thresholds_and_predict_uses_them(trained):
    data, run = trained
    chosen, spec = read_json(run / "results.json")["thresholds"], load_detector(run).spec
    assert spec.thresholds == chosen and len(chosen) == 2
    assert read_checkpoint(run / "model_last.pth").config["MODEL"]["THRESHOLDS"] == []
    counts = predict(load_detector(run), Footage([data / "val"], Path("out"), drawn=False)).objects
    found = [
        one["category_name"]
        for one in read_json(Path("out/detections.json"))
        if one["score"] >= chosen[one["category_name"]]
    ]
    assert 0.9 * len(found) <= counts.total() <= len(found)  # a box that is offered under two classes counts once


def test_each_class_is_held_to_its_own_threshold_unless_one_is_stated():
    def two(image):
        boxes = np.array([[10.0, 10, 30, 30], [60, 10, 80, 30]])
        return worlds.sv.Detections(boxes, confidence=np.array([0.3, 0.7]), class_id=np.arange(2))

    pipeline = load_detector(two, classes=["a", "b"], scale=1)
    pipeline.spec.thresholds.update(a=0.2, b=0.8)
    footage = Footage([make_video("a.mp4", [worlds.view(camera(0, 0))] * 5)], Path("out"), drawn=False)
    assert [predict(pipeline, footage, tracker=kind).objects for kind in ("ground", "sort", "botsort")] == [
        {"a": 1}
    ] * 3
    assert predict(pipeline, footage, 0.5).objects == {"b": 5}


def test_doubtful_frames_and_new_conditions_are_chosen_and_copies_are_not():
    pictures = [worlds.view(camera(40 * n - 80, 0)) for n in range(5)]

    def frame(picture, height=40, scores=()):
        return Candidate.of(pictures[picture], {"altitude_m": height}, np.array(scores))

    doubtful = [0.5] * 5
    candidates = [
        frame(0, 40, doubtful),
        frame(1),
        frame(2, 40, doubtful),
        frame(2, 40, doubtful),
        frame(3, 120),
        frame(4, 40, [1] * 9),
    ]
    assert choose_frames(candidates, 2, labelled=[frame(0)]) == [2, 4]
    assert choose_frames(candidates, 9) == list(range(6))


def test_extract_keeps_one_frame_of_each_place_where_the_drone_hovered(capsys):
    video = film("a.mp4", [camera(east, 0) for east in [-60] * 8 + [0] * 2 + [60] * 2], lambda time: [(0, 0)])
    rows = extract_frames(video, Path("out"), every_s=0, choice=Choice(3, detector()))
    assert [np.digitize(int(row.file[-10:-4]), [8, 10]) for row in rows] == [0, 1, 2] and len(
        list(Path("out/images").iterdir())
    ) == 3
    assert vantage(["extract", "a.mp4", "more", "--model", "m"]) == 2 and "--count" in capsys.readouterr().err


@pytest.mark.parametrize("recipe", ["", "fast", "light-rcnn", "its own"])
def test_a_run_is_fine_tuned_on_other_classes_at_another_scale(trained, tmp_path, recipe):
    run, site = trained[1], make_coco(tmp_path / "site", zoom=8)
    for path in site.rglob("*.json"):
        document = json.loads(path.read_text())
        document["categories"] = [{"id": 99, "name": "boat"}, *document["categories"][::-1]]
        path.write_text(json.dumps(document))
    given = str(run / "config.yaml") if recipe == "its own" else recipe
    trainer = NDFT().prepare_training(Job(given, str(site), opts=["MODEL.WEIGHTS", str(run), "OUTPUT_DIR", "new"]))
    cfg, before = trainer.cfg, read_checkpoint(run)
    assert (
        0.9 * before.config["INPUT"]["SCALE"] > cfg.INPUT.SCALE
        and len(cfg.MODEL.CLASS_NAMES) == 3
        and not cfg.MODEL.THRESHOLDS
    )
    old, new = before.weights["head.outputs.0.weight"], trainer.model.head.outputs[0].weight
    rows = [4 + names.index("bar") for names in (before.config["MODEL"]["CLASS_NAMES"], cfg.MODEL.CLASS_NAMES)]
    assert torch.equal(old[:4], new[:4]) and torch.equal(old[rows[0]], new[rows[1]])


def test_fine_tuning_needs_no_config_file_and_resumes(trained):
    arguments = ["train", "--dataset", str(trained[0]), *options(f"MODEL.WEIGHTS {trained[1]} SOLVER.MAX_ITER 3")]
    assert main(arguments) == 0 and main([*arguments[:1], "--resume", *arguments[1:]]) == 0
    assert read_json(Path(f"output/{trained[1].name}-tuned/results.json"))["overall"]["AP50"] > 30
