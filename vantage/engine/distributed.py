"""Several processes, started by `torchrun` or by `--num-gpus`, on GPUs or on CPUs."""

import logging
import os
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
from vantage.terminal import run_command


def launch(work: Callable[[], None], processes: int) -> None:
    """Run `work` here, as one of torchrun's ranks, or in that many new processes."""
    if "WORLD_SIZE" in os.environ:
        ranks = (int(os.environ[name]) for name in ("RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"))
        _join(work, "env://", *ranks)
    elif processes <= 1:
        work()
    elif 0 < torch.cuda.device_count() < processes:
        raise InputError(f"--num-gpus is {processes}, but PyTorch finds {torch.cuda.device_count()}.")
    else:
        with tempfile.TemporaryDirectory() as folder:
            store = (Path(folder) / "store").as_uri()
            in_processes(partial(_join, work, store, world=processes, on_this_machine=processes), processes)


def in_processes(work: Callable[[int], None], processes: int) -> None:
    """Call `work` with each index in a new process, which gets its share of the threads. One that fails ends all."""
    try:
        spawn(_child, (work, processes), processes)
    except ProcessExitedException as ended:
        raise SystemExit(ended.exit_code if ended.exit_code > 0 else str(ended)) from None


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


def _join(work: Callable[[], None], store: str, rank: int, world: int, on_this_machine: int) -> None:
    """Detectron2's `launch` needs CUDA, so the groups that its `comm` reads are set up here."""
    if torch.cuda.is_available():
        torch.cuda.set_device(rank % on_this_machine)
    backend = "nccl" if torch.cuda.is_available() else "gloo"
    dist.init_process_group(backend, init_method=store, rank=rank, world_size=world)
    comm._LOCAL_PROCESS_GROUP, _ = dist.new_subgroups(on_this_machine)
    if rank:
        logging.disable(logging.WARNING)
    try:
        work()
        comm.synchronize()
    finally:
        dist.destroy_process_group()
