import json
import math
import shutil

import pytest
import torch
from toys import NARROW_RESNET, TINY_FAST, TINY_PAPER, make_hit_uav, make_uavdt, make_visdrone, options

from ndft.cli import main
from ndft.config import PRESETS, default_config
from ndft.project import NDFT
from vantage.models import config
from vantage.models.jobs import Job

NAMES = sorted(path.stem for path in PRESETS.glob("*.yaml"))
ALL = ("altitude", "view", "weather")
GAMMAS = {
    "A": {"altitude": 0.03},
    "V": {"view": 0.01},
    "W": {"weather": 0.01},
    "A+V": {"altitude": 0.01, "view": 0.01},
    "A+W": {"altitude": 0.01, "weather": 0.01},
    "V+W": {"view": 0.01, "weather": 0.01},
    **{name: dict.fromkeys(ALL, 0.01) for name in ("A+V+W", "auxiliary", "reversal")},
    "light-rcnn": dict.fromkeys(ALL, 0.0),
    "fast-ndft": dict.fromkeys(ALL, 0.1),
    **{name: dict.fromkeys(ALL, 0.005) for name in ("FPN", "DE-FPN", "transfer-source")},
}


def train(prepare, name, more):
    if name.startswith(("fast", "accurate", "light")):
        trainer = prepare(preset=name, base=[*TINY_FAST, "MODEL.TIMM.NAME", "resnet18"])
    else:
        trainer = prepare(preset=name, dataset=None, base=[*TINY_PAPER, *more])
    trainer.train()
    latest = {key: value for key, (value, _) in trainer.storage.latest().items()}
    assert math.isfinite(latest["total_loss"])
    assert dict(trainer.cfg.NDFT.GAMMA) == GAMMAS.get(name, {})
    for nuisance, gamma in GAMMAS.get(name, {}).items():
        assert latest[f"nuisance/{nuisance}/entropy"] > 0
        assert latest[f"loss_nuisance_{nuisance}"] >= 0 if gamma else f"loss_nuisance_{nuisance}" not in latest


@pytest.mark.parametrize("name", [name for name in NAMES if not name.startswith("demo")])  # the demo has its own test
def test_each_preset_trains_on_its_dataset(prepare, benchmarks, monkeypatch, name):
    monkeypatch.setenv("DETECTRON2_DATASETS", str(benchmarks))
    train(prepare, name, [*NARROW_RESNET, *options("MODEL.RESNETS.NUM_GROUPS 2 MODEL.FPN.OUT_CHANNELS 16")])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["A+V+W", "FPN", "DE-FPN"])
def test_paper_architectures_train_at_full_width(prepare, benchmarks, monkeypatch, name):
    monkeypatch.setenv("DETECTRON2_DATASETS", str(benchmarks))
    train(prepare, name, options("NDFT.HEAD.WIDTH 2048"))


@pytest.mark.parametrize("name", NAMES)
def test_a_preset_states_only_what_differs_from_its_base(name):
    *bases, (_, own) = config.read_layers(PRESETS / f"{name}.yaml", PRESETS)
    cfg = default_config()
    for _, values in bases:
        config.merge(cfg, values, "base")
    before = config.plain(cfg)
    config.merge(cfg, own, name)

    def leaves(node, prefix=""):
        for key, value in node.items():
            yield from leaves(value, f"{prefix}{key}.") if isinstance(value, dict) else [prefix + key]

    changed = {key for key, _, _ in config.differences(before, config.plain(cfg))}
    assert set(leaves(own)) <= changed


def test_the_transfer_recipe_goes_from_uavdt_to_visdrones_vehicles(benchmarks, monkeypatch, tmp_path):
    monkeypatch.setenv("DETECTRON2_DATASETS", str(benchmarks))
    small = [*TINY_PAPER[:-2], *NARROW_RESNET, *options("MODEL.RESNETS.NUM_GROUPS 2 MODEL.FPN.OUT_CHANNELS 16")]
    assert main(["train", "--config-file", "transfer-source", *small, "MODEL.WEIGHTS", ""]) == 0
    assert main(["train", "--config-file", "transfer", *small]) == 0
    source, result = (torch.load(f"output/{run}/model_final.pth")["model"] for run in ("transfer-source", "transfer"))
    assert {name.split(".")[1] for name in source if not torch.equal(source[name], result[name])} == {"box_predictor"}
    results = json.loads((tmp_path / "output/transfer/results.json").read_text())
    assert (results["protocol"], list(results["overall"]["classes"])) == ("visdrone", ["vehicle"])


@pytest.mark.parametrize(("make", "protocol"), [(make_uavdt, "uavdt"), (make_hit_uav, "coco")])
def test_the_paper_preset_runs_on_a_dataset_folder(tmp_path, make, protocol):
    data = make(tmp_path / "data")
    assert main(["train", "--config-file", "A+V+W", "--dataset", str(data), *TINY_PAPER, *NARROW_RESNET]) == 0
    results = json.loads((tmp_path / "output/A+V+W/results.json").read_text())
    assert (results["protocol"], tuple(results["conditions"])) == (protocol, ALL)


def refusal(capsys, *arguments):
    assert main(["train", *arguments]) == 2
    message = capsys.readouterr().err
    assert len(message.splitlines()) <= 6
    return message


def test_without_data_it_says_what_to_get_and_where_to_put_it(capsys, tmp_path):
    message = refusal(capsys, "--config-file", "A+V+W")
    assert all(part in message for part in (str(tmp_path / "datasets/UAVDT"), "M_attr", "https://", "--dataset"))
    assert not (tmp_path / "output").exists()


def test_without_imagenet_weights_it_says_how_to_supply_them(capsys, coco, monkeypatch):
    def offline(*args, **kwargs):
        raise ConnectionError

    monkeypatch.setattr("timm.create_model", offline)
    message = refusal(capsys, "--config-file", "A+V+W", "--dataset", str(coco))
    assert "resnet101" in message and "MODEL.WEIGHTS" in message


def test_without_nuisance_labels_a_paper_preset_says_how_to_supply_them(capsys, tmp_path):
    visdrone, uavdt = make_visdrone(tmp_path / "a", conditions=False), make_uavdt(tmp_path / "b")
    shutil.rmtree(uavdt / "M_attr")
    assert "conditions.csv" in refusal(capsys, "--config-file", "DE-FPN", "--dataset", str(visdrone))
    assert "M_attr" in refusal(capsys, "--config-file", "A+V+W", "--dataset", str(uavdt))


def test_without_nuisance_labels_fast_trains_a_plain_detector_and_says_so(prepare, tmp_path, caplog):
    trainer = prepare(dataset=make_visdrone(tmp_path / "data", conditions=False))
    assert trainer.model.adversary is None
    assert "'view' has no labels" in caplog.text and "plain detector" in caplog.text


def test_the_fast_twins_differ_only_in_what_needs_flight_logs():
    fast, baseline = (config.plain(NDFT().load_config(Job(name))) for name in ("fast", "fast-baseline"))
    changed = {key for key, _, _ in config.differences(fast, baseline)}
    assert {key for key in changed if not key.startswith("INPUT.RANGING.")} == {"OUTPUT_DIR"}
