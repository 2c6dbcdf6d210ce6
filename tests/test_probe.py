import json

import pytest
import torch
from toys import make_coco

from ndft.cli import main
from ndft.probe import _examine
from vantage.data.nuisances import WEATHER

COUNT = 600
GROUPS = torch.arange(COUNT) % 10


def examine(night, *features):
    frames = [{"light": "night" if one else "day"} for one in night]
    torch.manual_seed(0)
    views = [(torch.arange(COUNT), torch.randn(COUNT, 4) * 0.1 + one.float().view(COUNT, -1)) for one in features]
    return _examine(WEATHER, frames, GROUPS, views)


def test_a_rare_class_counts_as_much_as_a_common_one():
    night = torch.arange(COUNT) // 10 % 6 == 0
    finding = examine(night, torch.zeros(COUNT), night)
    assert (finding.chance, finding.baseline, finding.groups) == (50, 100, 10)
    assert finding.model == pytest.approx(50, abs=8)
    assert abs(finding.margin_left) < 16


def test_a_faint_or_a_non_linear_trace_is_found():
    night, sign = torch.arange(COUNT) // 10 % 2 == 0, torch.arange(COUNT) // 20 % 2 * 2 - 1
    frames = [{"light": "night" if one else "day"} for one in night]
    faint = (torch.arange(COUNT), 1e-5 * night.float()[:, None])
    assert _examine(WEATHER, frames, GROUPS, [faint]).model == 100
    assert examine(night, night * sign).model > 95


def test_recognising_the_flight_does_not_pass_for_knowing_the_light():
    night = GROUPS % 2 == 0
    frames = [{"light": "night" if one else "day"} for one in night]
    assert _examine(WEATHER, frames, GROUPS, [(torch.arange(COUNT), torch.eye(10)[GROUPS])]).model < 75


def test_a_class_that_one_group_alone_holds_cannot_be_tested():
    assert examine(GROUPS == 3, torch.zeros(COUNT)) is None
    assert examine(GROUPS % 5 == 0, GROUPS % 5 == 0).model == 100


def test_the_command_finds_the_light_and_not_the_labels_that_the_pixels_lack(trained, tmp_path, capsys):
    data, run = str(make_coco(tmp_path / "data", train=300)), str(trained[1])  # with few frames, chance spreads widely
    assert main(["probe", run, data, "--baseline", f"{run}/model_last.pth", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["weather"]["model"] == found["weather"]["baseline"] > 70
    assert found["weather"]["margin_left"] == 100
    assert found["altitude"]["model"] < found["altitude"]["chance"] + 20


def test_the_command_says_what_a_dataset_lacks(trained, tmp_path, capsys):
    data, run = trained
    assert main(["probe", str(run), str(make_coco(tmp_path / "bare", conditions=False))]) == 2
    assert "No condition varies" in capsys.readouterr().err
    assert main(["probe", str(run), str(data), "--split", "val", "--group-by", "folder"]) == 2
    assert "one group" in capsys.readouterr().err
