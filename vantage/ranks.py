"""This process's place among those that `torchrun` or a scheduler started. Only several of them need torch."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self

from vantage.errors import InputError

_LONGEST_WAIT = timedelta(days=30)  # one process may have a far longer video than the others


@dataclass(frozen=True)
class Ranks:
    own: int = 0
    count: int = 1

    @classmethod
    def launched(cls) -> Self | None:
        """None if nothing has started this process as one of several."""
        count = variable("WORLD_SIZE") if "WORLD_SIZE" in os.environ else 0
        if not (count > 1 or (count and "RANK" in os.environ)):
            return None
        if unset := [name for name in ("RANK", "MASTER_ADDR", "MASTER_PORT") if name not in os.environ]:
            raise InputError(f"WORLD_SIZE is set, but not {' and '.join(unset)}. Set those too, or unset it.")
        return cls(variable("RANK"), count)

    @contextmanager
    def joined(self) -> Iterator[None]:
        """Within it, `gather` works."""
        if self.count == 1:
            yield
            return
        import torch.distributed as dist

        dist.init_process_group("gloo", rank=self.own, world_size=self.count, timeout=_LONGEST_WAIT)
        try:
            yield
        finally:
            dist.destroy_process_group()

    @contextmanager
    def together(self) -> Iterator[None]:
        """If one process meets bad input here, it says so, and the others end without a word."""
        try:
            yield
        except InputError, OSError:
            self.gather(True)
            raise
        if any(self.gather(False)):
            raise SystemExit(2)

    def gather[T](self, value: T) -> list[T]:
        """Each process's value, once all have given theirs."""
        values: list[Any] = [value] * self.count
        if self.count > 1:
            import torch.distributed as dist

            dist.all_gather_object(values, value)
        return values


def own_device(device: str) -> str:
    """Under `torchrun`, each process on a machine takes another of its GPUs."""
    if device not in ("auto", "cuda") or "LOCAL_RANK" not in os.environ:
        return device
    import torch

    count = torch.cuda.device_count()
    return f"{device}:{variable('LOCAL_RANK') % count}" if count else device


def variable(name: str) -> int:
    if not os.environ[name].isdecimal():
        raise InputError(f"{name} is '{os.environ[name]}', but must be a whole number.")
    return int(os.environ[name])
