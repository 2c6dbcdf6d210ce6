"""CUDA graphs. A small network's step is a thousand short kernels, and Python cannot start them fast enough."""

from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

_REHEARSALS = 2  # the first calls choose kernels and create state, which a graph cannot do
_MOST_GRAPHS = 16


class Replayed[R]:
    """A function of tensors on a GPU, which is recorded once for each set of shapes and options, and then replayed.

    It must not wait for the GPU, and must keep whatever it changes in tensors that it writes in place. The next call
    overwrites its results.

    Args:
        is_on: without, the function is simply called.
    """

    def __init__(self, function: Callable[..., R], is_on: bool = True) -> None:
        self._function, self._is_on = function, is_on
        self._calls = Counter[Hashable]()
        self._graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, list[Tensor], R]] = {}
        self._stream: torch.cuda.Stream | None = None

    def __call__(self, *inputs: Any, **options: Hashable) -> R:
        if not self._is_on:
            return self._function(*inputs, **options)
        tensors, structure = pytree.tree_flatten(inputs)
        key = *(tensor.shape for tensor in tensors), *options.items()
        if key in self._graphs:
            for held, tensor in zip(self._graphs[key][1], tensors, strict=True):
                held.copy_(tensor, non_blocking=True)
        else:
            self._calls[key] += 1
            if self._calls[key] <= _REHEARSALS or len(self._graphs) >= _MOST_GRAPHS:
                return self._aside(lambda: self._function(*inputs, **options))
            graph, copies = torch.cuda.CUDAGraph(), [tensor.clone() for tensor in tensors]

            def record() -> R:
                graph.capture_begin(capture_error_mode="thread_local")  # a loader's threads go on meanwhile
                try:
                    return self._function(*pytree.tree_unflatten(copies, structure), **options)
                finally:
                    graph.capture_end()

            self._graphs[key] = graph, copies, self._aside(record)
        graph, _, result = self._graphs[key]
        graph.replay()
        return result

    def forget(self) -> None:
        """Call this when a tensor that the function uses has been replaced."""
        self._calls.clear()
        self._graphs.clear()

    def _aside(self, work: Callable[[], R]) -> R:
        """The default stream cannot be recorded. Any other is kept, as graphs from one stream share scratch memory."""
        current = torch.cuda.current_stream()
        self._stream = self._stream or (torch.cuda.Stream() if current == torch.cuda.default_stream() else current)
        self._stream.wait_stream(current)
        with torch.cuda.stream(self._stream):
            result = work()
        current.wait_stream(self._stream)
        return result
