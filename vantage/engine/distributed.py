"""Several processes, started by `torchrun` or by `--num-gpus`, on GPUs or on CPUs."""

import logging
import os
import re
import socket
import sys
import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import torch
import torch.distributed as dist
from detectron2.utils import comm
from torch import Tensor
from torch.multiprocessing.spawn import ProcessExitedException, spawn

from vantage.errors import InputError
from vantage.models.jobs import Machines
from vantage.ranks import Ranks, variable
from vantage.terminal import run_command


def launch(work: Callable[[], None], processes: int, device: str, machines: Machines = Machines()) -> None:  # noqa: B008
    """Run `work` here, as one of the ranks that torchrun or a scheduler started, or in that many new processes."""
    on_gpus, processes = torch.device(device).type == "cuda", max(1, processes)
    if not 0 <= machines.own < machines.count:
        raise InputError(f"--machine-rank is {machines.own}, but must be from 0 and below --num-machines.")
    if machines.count > 1 and not re.fullmatch(r"tcp://.+:\d+|file://.+", machines.address):
        raise InputError("Several machines need --dist-url tcp://HOST:PORT, with the first machine's name.")
    if ranks := Ranks.launched():
        _join(work, "env://", ranks.own, ranks.count, on_gpus)
    elif processes * machines.count == 1:
        work()
    elif on_gpus and torch.cuda.device_count() < processes:
        raise InputError(f"--num-gpus is {processes}, but PyTorch finds {torch.cuda.device_count()}.")
    elif machines.count > 1:
        first, world = machines.own * processes, machines.count * processes
        in_processes(partial(_join, work, machines.address, world=world, on_gpus=on_gpus, first=first), processes)
    else:
        with tempfile.TemporaryDirectory() as folder:
            store = (Path(folder) / "store").as_uri()
            in_processes(partial(_join, work, store, world=processes, on_gpus=on_gpus), processes)


def in_processes(work: Callable[[int], None], processes: int) -> None:
    """Call `work` with each index in a new process, which gets its share of the threads. One that fails ends all."""
    children = spawn(_child, (work, processes), processes, join=False)
    try:
        while not children.join():
            pass
    except ProcessExitedException as ended:
        raise SystemExit(ended.exit_code if ended.exit_code > 0 else str(ended)) from None
    finally:  # unlike Ctrl-C, `kill` reaches only this process
        for child in children.processes:
            child.terminate()
        for child in children.processes:
            child.join()


def sum_over_ranks(tensor: Tensor) -> Tensor:
    if comm.get_world_size() > 1:
        dist.all_reduce(tensor)
    return tensor


def average_over_ranks(tensors: Iterable[Tensor]) -> None:
    """Replace each tensor by its mean over the ranks, in one message."""
    if comm.get_world_size() > 1 and (tensors := list(tensors)):
        mean = sum_over_ranks(torch.cat([tensor.flatten() for tensor in tensors])) / comm.get_world_size()
        for tensor, part in zip(tensors, mean.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(part.view(tensor.shape))


def copy_from_main_rank(tensors: Iterable[Tensor]) -> None:
    if comm.get_world_size() > 1:
        for tensor in tensors:
            dist.broadcast(tensor.detach(), 0)


def _child(index: int, work: Callable[[int], None], processes: int) -> None:
    torch.set_num_threads(max(1, torch.get_num_threads() // processes))
    sys.exit(run_command(partial(work, index)))


def _join(work: Callable[[], None], store: str, rank: int, world: int, on_gpus: bool, first: int = 0) -> None:
    """Detectron2's `launch` needs CUDA, so the groups that its `comm` reads are set up here."""
    rank += first
    dist.init_process_group("nccl" if on_gpus else "gloo", init_method=store, rank=rank, world_size=world)
    machines = comm.all_gather((socket.gethostname(), os.environ.get("GROUP_RANK")))  # over gloo, so on no GPU yet
    groups = [[other for other, theirs in enumerate(machines) if theirs == one] for one in dict.fromkeys(machines)]
    if on_gpus:
        place = variable("LOCAL_RANK") if "LOCAL_RANK" in os.environ else machines[:rank].count(machines[rank])
        torch.cuda.set_device(place % torch.cuda.device_count())  # a scheduler may show each process its own alone
    comm._LOCAL_PROCESS_GROUP, _ = dist.new_subgroups_by_enumeration(groups)
    if rank:
        logging.disable(logging.WARNING)
    try:
        work()
        comm.synchronize()
    finally:
        dist.destroy_process_group()
