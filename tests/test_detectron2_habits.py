"""What Detectron2's users do without thinking."""

import subprocess
import sys
from pathlib import Path

import pytest
from detectron2.config import get_cfg
from toys import TINY_FAST, same_weights

from ndft.cli import main
from ndft.config import add_ndft_config
from ndft.project import NDFT
from vantage.models.config import differences, plain
from vantage.models.jobs import Job
from viewseg.config import add_viewseg_config
from viewseg.project import ViewSeg

ROOT = Path(__file__).resolve().parents[1]


@pytest.mark.parametrize(("project", "add"), [(NDFT(), add_ndft_config), (ViewSeg(), add_viewseg_config)])
def test_merge_from_file_takes_every_preset(project, add):
    for preset in sorted(project.presets.glob("*.yaml")):
        add(cfg := get_cfg())
        cfg.merge_from_file(str(preset))
        ours = project.load_config(Job(str(preset)))
        assert {key for key, *_ in differences(plain(cfg), plain(ours))} <= {"OUTPUT_DIR", "MODEL.DEVICE"}, preset.name


@pytest.mark.parametrize("more", ["--num-machines 2", "--machine-rank 1"])
def test_machines_that_cannot_meet_are_refused(capsys, more):
    assert main(["train", "--config-file", "fast", *more.split()]) == 2
    assert "--" in capsys.readouterr().err


@pytest.mark.slow
def test_two_machines_train_what_two_processes_of_one_do(coco, tmp_path):
    def start(folder, *more):
        command = [sys.executable, ROOT / "train_net.py", "--config-file", "fast", "--dataset", coco, *more]
        return subprocess.Popen([*command, *TINY_FAST, "OUTPUT_DIR", folder])

    meeting = "--num-machines", "2", "--dist-url", (tmp_path / "meeting").as_uri()
    assert [one.wait() for one in [start("two", *meeting, "--machine-rank", rank) for rank in "01"]] == [0, 0]
    assert start("one", "--num-gpus", "2").wait() == 0
    assert same_weights("one", "two")
