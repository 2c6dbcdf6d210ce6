"""Training batches that depend only on the seed, the step and the rank, so that a resume is exact."""

import gc
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from detectron2.utils import comm
from numpy.typing import NDArray
from torch.utils.data import DataLoader, Dataset

from vantage.engine.phases import Phase, derive_seed, step_at
from vantage.errors import InputError
from vantage.media.images import UnreadableImageError

logger = logging.getLogger(__name__)

_TRIES = 20

type Example = dict[str, Any]


class Examples(Protocol):
    """Things to train on, and how often to draw each. Augmentation uses NumPy's global generator."""

    weights: NDArray[np.float64]

    def __getitem__(self, index: int) -> Example: ...


class FirstReadable:
    """An image whose header is sound may still be damaged, or go missing. The next in the order stands in."""

    def __init__(self) -> None:
        self._named: set[str] = set()

    def __call__[T](self, read: Callable[[int], T], order: NDArray[np.intp], place: int) -> T:
        for turn in range(_TRIES):
            try:
                return read(int(order[(place + turn) % len(order)]))
            except UnreadableImageError as error:
                if (fault := str(error)) not in self._named:
                    logger.warning("Skipped %s", fault)
                    self._named.add(fault)
        raise InputError(f"{_TRIES} training frames in a row cannot be read, such as {fault}")


def resample(ends: NDArray[np.float64], count: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """From cumulative weights, shuffled indices. Each is drawn its expected number of times, give or take one."""
    return rng.permutation(np.searchsorted(ends, (np.arange(count) + rng.random()) * (ends[-1] / count)))


class Batches:
    """`batches(iteration)` is this rank's share of that step's batch."""

    def __init__(self, examples: Examples, phases: Sequence[Phase], size: int, seed: int) -> None:
        self._examples, self._phases, self._size, self._seed = examples, phases, size, seed
        self._slots = range(comm.get_rank(), size, comm.get_world_size())
        self._epoch: tuple[tuple[int, int], NDArray[np.intp]] | None = None
        self._first_readable = FirstReadable()

    def __call__(self, iteration: int) -> list[Example]:
        step = step_at(self._phases, iteration)
        batch = []
        for slot in self._slots:
            epoch, place = divmod(step.in_stream * self._size + slot, len(self._examples.weights))
            np.random.seed(derive_seed(self._seed, step.stream, epoch, place))
            batch.append(self._first_readable(self._examples.__getitem__, self._order(step.stream, epoch), place))
        return batch

    def _order(self, stream: int, epoch: int) -> NDArray[np.intp]:
        if self._epoch is None or self._epoch[0] != (stream, epoch):
            rng, weights = np.random.default_rng(derive_seed(self._seed, stream, epoch)), self._examples.weights
            self._epoch = (stream, epoch), resample(np.cumsum(weights), len(weights), rng)
        return self._epoch[1]


class _Calls(Dataset[Any]):
    def __init__(self, function: Callable[[int], Any]) -> None:
        self._function = function

    def __getitem__(self, index: int) -> Any:
        # Raised in a worker, the error would reach the user wrapped in a traceback.
        try:
            return self._function(index)
        except InputError as error:
            return error


def _unchanged(item: Any) -> Any:
    return item


def _start_worker(index: int) -> None:
    gc.freeze()  # a collection would write to every inherited object, and so copy the parent's memory


def prefetch[T](function: Callable[[int], T], indices: Iterable[int], workers: int) -> Iterator[T]:
    """`map(function, indices)`, computed ahead in that many processes."""
    loader = DataLoader(
        _Calls(function),
        None,
        sampler=indices,
        num_workers=workers,
        collate_fn=_unchanged,
        worker_init_fn=_start_worker,
        multiprocessing_context="fork" if workers else None,  # shares the records, where the default would copy them
    )
    for item in loader:
        if isinstance(item, InputError):
            raise item
        yield item
