"""Frames that nobody has labelled, and drawing rare conditions more often."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from toys import TINY_FAST, make_coco, save, scene, write

from ndft.cli import main as ndft
from vantage.cli import main as vantage
from vantage.data.folder import all_frames, open_dataset
from vantage.errors import InputError


def add_nights(root, count=6):
    """As `vantage extract` writes them."""
    for index in range(count):
        save(root / f"unlabelled/images/n{index}.png", scene(np.random.default_rng(index), night=True)[0])
    write(
        root / "unlabelled/conditions.csv", "file,light\n" + "".join(f"images/n{i}.png,night\n" for i in range(count))
    )
    return root / "unlabelled"


def with_light(root, nights):
    rows = (f"train/train_{index}.png,{'night' if index < nights else 'day'}\n" for index in range(20))
    write(make_coco(root, train=20, conditions=False) / "conditions.csv", "file,light\n" + "".join(rows))
    return root


def make_yolo(root, folder):
    for index in range(4):
        save(root / folder.format("images") / f"{index}.png", scene(np.random.default_rng(index))[0])
        write(root / folder.format("labels") / f"{index}.txt", "0 0.5 0.5 0.2 0.2")
    write(root / "classes.txt", "car")
    return root


@pytest.mark.parametrize("folder", ["{}", "{}/train", "train/{}", "", None])
def test_a_dataset_never_takes_them_for_background(tmp_path, folder):
    root = make_coco(tmp_path / "data") if folder is None else make_yolo(tmp_path / "data", folder)
    before = {record["file_name"] for record in all_frames(open_dataset(root))}
    add_nights(root)
    assert {record["file_name"] for record in all_frames(open_dataset(root))} == before
    assert vantage(["check", str(root)]) == 0


def test_they_get_their_share_of_the_crops_with_their_conditions_and_are_all_ignored(prepare, tmp_path):
    data = with_light(tmp_path / "data", nights=0)
    more = "SOLVER.IMS_PER_BATCH 400 INPUT.AUGMENT.LIGHT 0 DATALOADER.UNLABELLED_SHARE 0.3"
    trainer = prepare(more, dataset=data, DATASETS__UNLABELLED=add_nights(data))
    assert list(trainer.cfg.NDFT.GAMMA) == ["weather"]  # which the labelled frames alone do not vary
    (batch,) = trainer.examples(1, range(1))
    is_night = batch.nuisances[:, 0] == 1
    assert is_night.float().mean() == pytest.approx(0.3, abs=0.06)
    assert (batch.labels[is_night] < 0).all() and (batch.labels[~is_night] >= 0).any(dim=1).float().mean() > 0.9


@pytest.mark.parametrize(("preset", "kind"), [("fast-ndft", "cells"), ("light-rcnn", "pooled")])
def test_a_run_trains_on_them_and_its_model_needs_them_no_more(tmp_path, preset, kind):
    data = with_light(tmp_path / "data", nights=0)
    more = ["DATASETS.UNLABELLED", str(add_nights(data)), "NDFT.HEAD.KIND", kind, "OUTPUT_DIR", "run"]
    assert ndft(["train", "--config-file", preset, "--dataset", str(data), *TINY_FAST, *more]) == 0
    queue = torch.load("run/model_last.pth")["trainer"]["heads"]["memories_by_rank"][0][0]
    assert (queue["rings"][1][: queue["pushed"]] == 1).any()
    shutil.rmtree(data / "unlabelled")
    assert ndft(["eval", "run", "OUTPUT_DIR", "again"]) == 0 and Path("again/results.json").exists()


@pytest.mark.parametrize(("option", "share"), [("", 0.1), ("DATALOADER.BALANCE [weather]", 0.5)])
def test_balancing_draws_a_rare_condition_as_often_as_the_common_one(prepare, tmp_path, option, share):
    trainer = prepare(
        f"SOLVER.IMS_PER_BATCH 1024 INPUT.AUGMENT.LIGHT 0 {option}", dataset=with_light(tmp_path / "a", 2)
    )
    (batch,) = trainer.examples(1, range(1))
    assert batch.nuisances[:, 0].float().mean() == pytest.approx(share, abs=0.02)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("DATASETS.UNLABELLED nowhere", "holds no images"),
        ("DATALOADER.BALANCE [wether]", "weather"),
        ("DATALOADER.BALANCE [altitude]", "BALANCE.*altitude"),
        ("NDFT.HEAD.KIND dense", "pooled, cells"),
    ],
)
def test_settings_that_cannot_work_are_named(prepare, tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        prepare(text, dataset=with_light(tmp_path / "data", nights=5))
