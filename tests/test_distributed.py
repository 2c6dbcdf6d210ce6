"""Two gloo processes on loopback."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from processes import finish, start
from toys import OPPOSED, TINY_FAST, TINY_SEGMENTER, make_climbs, options, same_weights

from ndft.cli import main
from ndft.crops.planning import CropPlanner

TRAIN_NET = Path(__file__).resolve().parents[1] / "train_net.py"
RESTARTING = [*OPPOSED, *options("NDFT.RESTART_PERIOD 3 NDFT.MONITOR.MAX_STEPS 3 SOLVER.CHECKPOINT_PERIOD 2")]


def train(data, *more):
    return ["train", "--config-file", "fast", "--dataset", str(data), *more]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def on_two_machines(program, command, second=(), **mishap):
    """As a scheduler starts one process on each. The mishap is the second's. Returns their exit statuses."""
    shared = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    ranks = [
        start(program, command, "rank0", shared | {"RANK": "0"}),
        start(program, [*command, *second], "rank1", shared | {"RANK": "1"}, **mishap),
    ]
    return [finish(rank) for rank in ranks]


def ranks_agree():
    first, second = (torch.load(f"rank{rank}.pth") for rank in (0, 1))
    return all(torch.equal(first[name], second[name]) for name in first)


def overall(run):
    return json.loads(Path(run, "results.json").read_text())["overall"]


def forget_nuisances():
    """Called in the second process: none of its frames has a label."""
    labels = CropPlanner._nuisance_labels
    CropPlanner._nuisance_labels = lambda *arguments: labels(*arguments) * 0 - 1


@pytest.mark.parametrize("schedule", ["monitor", "replay"])
def test_weights_stay_equal_though_one_rank_has_no_nuisance_labels(coco, schedule):
    command = train(coco, *TINY_FAST, *RESTARTING, "NDFT.SCHEDULE", schedule)
    assert on_two_machines("ndft", command, first=forget_nuisances) == [0, 0]
    assert ranks_agree()
    memories = torch.load("output/fast/model_last.pth")["trainer"]["heads"]["memories_by_rank"]
    labels = [queue["rings"][1][: queue["pushed"]] for queue, *_ in memories]
    assert (labels[0] >= 0).any() and (labels[1] == -1).all()


@pytest.mark.parametrize(("program", "run"), [("ndft", "trained"), ("viewseg", "segmenter_run")])
def test_two_ranks_score_as_one(request, program, run):
    command = ["eval", str(request.getfixturevalue(run)[1]), "OUTPUT_DIR"]
    assert on_two_machines(program, [*command, "two"]) == [0, 0]
    assert finish(start(program, [*command, "one"])) == 0
    assert Path("two/results.json").read_text() == Path("one/results.json").read_text()


def test_viewseg_shares_the_labelling_and_keeps_equal_weights(tmp_path):
    assert on_two_machines("viewseg", train(make_climbs(tmp_path / "climbs"), *TINY_SEGMENTER)) == [0, 0]
    assert ranks_agree()
    assert len(list(Path("output/viewseg-fast/labels").rglob("*.png"))) == 12


def test_a_killed_rank_ends_the_job_which_resumes_to_the_same_weights(coco):
    command = train(coco, *TINY_FAST, *RESTARTING, "--resume", "OUTPUT_DIR")
    assert on_two_machines("ndft", [*command, "whole"]) == [0, 0]
    assert on_two_machines("ndft", [*command, "parts"], way="SIGKILL", when=6) == [1, -9]
    assert on_two_machines("ndft", [*command, "parts"], ["OUTPUT_DIR", "elsewhere"]) == [2, 2]
    assert "must share one folder" in Path("rank0").read_text()
    assert on_two_machines("ndft", [*command, "parts"]) == [0, 0]
    assert same_weights("whole", "parts")


def pretend_to_have_a_gpu():
    """Until the processes have met; PyTorch's own code would go on to use it."""
    torch.cuda.is_available, torch.cuda.device_count, meet = lambda: True, lambda: 1, dist.init_process_group

    def init_process_group(*arguments, **options):
        torch.cuda.is_available = lambda: False
        meet(*arguments, **options)

    dist.init_process_group = init_process_group


def test_cpu_processes_work_on_a_machine_that_has_a_gpu(coco):
    assert on_two_machines("ndft", train(coco, *TINY_FAST), first=pretend_to_have_a_gpu) == [0, 0]


def test_a_world_without_a_rank_is_named(coco, monkeypatch, capsys):
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert main(train(coco, *TINY_FAST)) == 2
    assert "WORLD_SIZE is set, but not RANK" in capsys.readouterr().err


@pytest.mark.slow
def test_num_gpus_and_torchrun_give_the_same_model(coco, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    command = [TRAIN_NET, *train(coco, *TINY_FAST, *RESTARTING, "SOLVER.IMS_PER_PASS", "1")[1:], "OUTPUT_DIR"]
    done = subprocess.run([sys.executable, *command, "a", "--num-gpus", "2"], capture_output=True, timeout=300)
    assert done.returncode == 0 and b"Traceback" not in done.stderr, done.stderr
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nnodes", "2", "--master-port", free_port()]
    nodes = [subprocess.Popen([*torchrun, "--node-rank", rank, *command, "b"]) for rank in "01"]
    assert [node.wait(300) for node in nodes] == [0, 0]
    assert same_weights("a", "b") and overall("a") == overall("b")
