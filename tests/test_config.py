from pathlib import Path

import pytest
import torch
from toys import options, write

from ndft.project import NDFT
from vantage.engine.projects import pick_project
from vantage.errors import InputError
from vantage.models import config, hardware
from vantage.models.jobs import Job


def load(text="", file="fast"):
    return NDFT().load_config(Job(str(file), opts=options(text)))


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("SOLVER.BASE_LR", "1", 1.0),
        ("SOLVER.BASE_LR", "1e-4", 1e-4),
        ("SOLVER.MAX_ITER", "1e3", 1000),
        ("OUTPUT_DIR", "2024", "2024"),
        ("OUTPUT_DIR", "1e3", "1e3"),
        ("SOLVER.STEPS", "5", (5,)),
        ("DATASETS.TEST", "('a','b')", ("a", "b")),
        ("DATASETS.TEST", "[a,b]", ("a", "b")),
        ("DATASETS.TEST", "()", ()),
        ("NDFT.REQUIRE_LABELS", "true", True),
        ("NDFT.GAMMA", "{}", {}),
    ],
)
def test_values_take_the_type_of_their_key(key, text, value):
    node = load(f"{key} {text}")
    for part in key.split("."):
        node = node[part]
    assert node == value and isinstance(node, type(value))


def test_a_users_file_can_build_on_a_preset_by_name(tmp_path, capsys):
    cfg = load(file=write(tmp_path / "mine.yaml", "_BASE_: fast\nSOLVER: {BASE_LR: 1}\nOUTPUT_DIR: 2024\n"))
    assert (cfg.SOLVER.BASE_LR, cfg.OUTPUT_DIR, cfg.NDFT.SCHEDULE) == (1.0, "2024", "replay")
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("SOLVER: {BASE_RL: 1}", r"mine.yaml: unknown config key SOLVER.BASE_RL. Did you mean SOLVER.BASE_LR\?"),
        ("SOLVER: {MAX_ITER: many}", "SOLVER.MAX_ITER must be a whole number"),
        ("SOLVER: 3", "SOLVER must be a mapping"),
        ("SEED: 1\nSOLVER: [", "mine.yaml, line 2"),
        ("_BASE_: mine.yaml", "no config file|its own _BASE_"),
        ("PROJECT: Other", "project Other"),
        ("SEED: !!python/object/apply:os.mkdir [ran]", "mine.yaml, line 1"),
    ],
)
def test_a_bad_file_is_named_with_its_cause_and_runs_nothing(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        load(file=write(tmp_path / "mine.yaml", content))
    assert not Path("ran").exists()


def test_a_saved_config_loads_back_equal_and_in_order(tmp_path):
    cfg = load("DATASETS.CLASSES.zebra [a] DATASETS.CLASSES.ant [b,c] NUISANCES.site.COLUMN place OUTPUT_DIR 007")
    again = load(file=write(tmp_path / "config.yaml", config.dump(cfg)))
    assert config.plain(again) == config.plain(cfg)
    assert list(again.DATASETS.CLASSES) == ["zebra", "ant"]


def test_the_project_key_picks_the_project(tmp_path):
    class Other(NDFT):
        name = "Other"

    projects = [NDFT(), Other()]
    file = write(tmp_path / "other.yaml", "_BASE_: fast\nPROJECT: Other")
    assert [pick_project(Job(name), projects).name for name in ("fast", str(file))] == ["NDFT", "Other"]


@pytest.mark.parametrize(("native", "dtype"), [(True, torch.bfloat16), (False, torch.float32)])
def test_a_cpu_trains_in_bf16_only_if_it_has_the_instructions(monkeypatch, native, dtype):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    assert hardware.pick_precision("auto", torch.device("cpu")) == dtype


@pytest.mark.parametrize(("major", "dtype"), [(9, torch.bfloat16), (7, torch.float16), (6, torch.float32)])
def test_a_gpus_precision_follows_its_generation(monkeypatch, major, dtype):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (major, 0))
    assert hardware.pick_precision("auto", torch.device("cuda")) == dtype
