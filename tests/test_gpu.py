"""What only a GPU runs: CUDA graphs, frames kept on the device, half precision and batches of frames."""

import json
from pathlib import Path

import pytest
import torch
from toys import NARROW_RESNET, TINY_FAST, TINY_PAPER, make_heights, needs_gpu, options

from ndft.cli import main as ndft
from vantage.engine.graphs import Replayed

pytestmark = needs_gpu


@pytest.fixture(scope="module")
def heights(tmp_path_factory):
    return make_heights(tmp_path_factory.mktemp("heights"))


def losses(trainer):
    trainer.train()
    return [value for value, _ in trainer.storage.history("total_loss").values()]


def test_a_replayed_function_follows_its_inputs_and_shapes():
    total, calls = torch.zeros((), device="cuda"), []

    def add(values, times):
        calls.append(1)
        return total.add_(values.sum() * times) + 0

    replayed = Replayed(add)
    found = [
        replayed(torch.full((size,), float(n), device="cuda"), times=2).item() for n in range(6) for size in (1, 2)
    ]
    assert found == [0, 0, 2, 6, 10, 18, 24, 36, 44, 60, 70, 90] and len(calls) == 6


@pytest.mark.parametrize("more", ["", "DATALOADER.CACHE_GB 0", "SOLVER.OPTIMIZER SGD", "SOLVER.IMS_PER_PASS 3"])
def test_replayed_steps_give_the_cpus_losses(prepare, heights, more):
    common = f"SOLVER.MAX_ITER 12 SOLVER.BASE_LR 0.0005 {more}"
    on_cpu, on_gpu = (prepare(common, "fast", heights, MODEL__DEVICE=device) for device in ("cpu", "cuda"))
    assert on_gpu.replays and losses(on_gpu) == pytest.approx(losses(on_cpu), rel=0.03)
    assert (on_gpu.examples._resident is None) == ("CACHE_GB" in more)


def test_a_step_with_an_adversary_never_waits_for_the_gpu(prepare, heights):
    more = "MODEL.DEVICE cuda SOLVER.PRECISION auto SOLVER.MAX_ITER 40 NDFT.WARMUP_FRACTION 0"
    trainer = prepare(more, dataset=heights)
    trainer.max_iter = 20
    trainer.train()
    trainer.max_iter, before = 42, trainer.heads.heads[0].linear.weight.clone()
    torch.cuda.set_sync_debug_mode("error")
    try:
        for trainer.iter in range(20, 39):
            trainer.run_step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert not torch.equal(before, trainer.heads.heads[0].linear.weight)


@pytest.mark.parametrize(("first", "second"), [("cuda", "cuda"), ("cuda", "cpu"), ("cpu", "cuda")])
def test_a_run_goes_on_from_its_state_on_either_device(prepare, heights, first, second):
    def make(device):
        return prepare(
            "SOLVER.MAX_ITER 20 SOLVER.BASE_LR 0.0005 NDFT.RESTART_PERIOD 8", dataset=heights, MODEL__DEVICE=device
        )

    whole, stopped, resumed = make(first), make(first), make(second)
    stopped.max_iter = 12
    stopped.train()
    torch.save((stopped.model.state_dict(), stopped.state_dict()), "state.pth")
    weights, state = torch.load("state.pth", map_location="cpu")
    resumed.model.load_state_dict(weights)
    resumed.load_state_dict(state)
    assert losses(resumed)[-5:] == pytest.approx(losses(whole)[-5:], rel=0.05)


@pytest.mark.parametrize("precision", ["auto", "fp16"])
def test_half_precision_learns_and_predicts_in_batches_what_the_cpu_does(heights, precision):
    more = options(
        "MODEL.DEVICE cuda SOLVER.MAX_ITER 400 SOLVER.BASE_LR 0.004 OUTPUT_DIR run", SOLVER__PRECISION=precision
    )
    assert ndft(["train", "--config-file", "fast", "--dataset", str(heights), *TINY_FAST, *more]) == 0
    assert json.loads(Path("run/results.json").read_text())["overall"]["AP50"] > 90
    best = {}
    for device in ("cuda", "cpu"):
        arguments = ["run", str(heights / "val"), "--output", device, "--device", device, "--no-draw", "--scale", "1"]
        assert ndft(["predict", *arguments]) == 0
        found = json.loads(Path(device, "detections.json").read_text())
        best[device] = {one["file_name"]: [one["category_id"], *one["bbox"]] for one in reversed(found)}
    assert len(best["cpu"]) == 12
    assert all(best["cuda"][name] == pytest.approx(row, abs=0.9) for name, row in best["cpu"].items())


@pytest.mark.parametrize(("preset", "tiny"), [("light-rcnn", TINY_FAST), ("A+V+W", TINY_PAPER + NARROW_RESNET)])
def test_the_two_stage_detectors_train_and_score(coco, preset, tiny):
    more = options("MODEL.DEVICE cuda SOLVER.PRECISION auto OUTPUT_DIR run")
    assert ndft(["train", "--config-file", preset, "--dataset", str(coco), *tiny, *more]) == 0
    assert Path("run/results.json").exists()
