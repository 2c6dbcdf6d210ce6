"""Batches on the device, which depend only on the seed, the step and the rank, so that a resume is exact."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from detectron2.config import CfgNode
from detectron2.utils import comm
from numpy.typing import NDArray
from torch import Tensor

from ndft.crops.planning import CropPlanner, Indices, Planned
from ndft.modeling.batch import Batch
from ndft.modeling.ignoring import IGNORE
from vantage.data.dataset import Record
from vantage.data.nuisances import Nuisance
from vantage.engine.batches import FirstReadable
from vantage.engine.frame_store import DeviceFrames
from vantage.engine.phases import derive_seed
from vantage.media.images import Pixels
from vantage.models.hardware import pick_workers

_AT_ONCE = 1024  # crops
_LEAST_BOXES = 32  # on a GPU, where each new count is a new graph


class CropFeed:
    def __init__(self, cfg: CfgNode, records: Sequence[Record], nuisances: Sequence[Nuisance]) -> None:
        self._cfg, self._plan, self._first_readable = cfg, CropPlanner(cfg, records, nuisances), FirstReadable()
        self._device = torch.device(cfg.MODEL.DEVICE)
        self._threads = pick_workers(cfg.DATALOADER.NUM_WORKERS, self._device)
        self._most_boxes = _LEAST_BOXES

    def __call__(self, stream: int, steps: range) -> Iterator[Batch]:
        """This rank's share of those steps of a stream of batches."""
        if self._resident:
            yield from self._on_device(self._resident, stream, steps)
            return
        jobs = ((planned, rows) for planned, shares in self._plans(stream, steps) for rows in shares)
        with ThreadPoolExecutor(self._threads or 1) as pool:
            cut = pool.map(self._cut, jobs, buffersize=2 * self._threads) if self._threads else map(self._cut, jobs)
            for arrays, count in cut:
                yield self._padded(Batch(*map(self._send, arrays)), count)

    @cached_property
    def _resident(self) -> DeviceFrames | None:
        """A trial of a few steps is over sooner than all the frames are decoded."""
        solver, store = self._cfg.SOLVER, self._plan.store
        pays = len(store.files) <= solver.MAX_ITER * solver.IMS_PER_BATCH and self._cfg.DATALOADER.CACHE_GB
        is_wanted = pays and self._device.type == "cuda"
        return DeviceFrames.if_possible(store, self._device, self._threads) if is_wanted else None

    def _plans(self, stream: int, steps: range) -> Iterator[tuple[Planned, Indices]]:
        """Each plan, with this rank's rows of it for each of the wanted steps."""
        size = self._cfg.SOLVER.IMS_PER_BATCH
        length = max(1, _AT_ONCE // size)
        rows = np.arange(length * size).reshape(length, size)[:, comm.get_rank() :: comm.get_world_size()]
        for first in range(steps.start // length * length, steps.stop, length):
            rng = np.random.default_rng(derive_seed(self._cfg.SEED, stream, first))
            planned = self._plan(length * size, rng, max(0, 1 - first / self._cfg.SOLVER.MAX_ITER))
            yield planned, rows[max(steps.start - first, 0) : steps.stop - first]

    def _on_device(self, frames: DeviceFrames, stream: int, steps: range) -> Iterator[Batch]:
        for planned, rows in self._plans(stream, steps):
            places = frames.places(planned.frames, planned.levels, planned.corners, self._plan.side)
            whole = Batch(*(self._send(array[rows]) for array in (places, *planned.fields)))
            for starts, *fields in zip(*self._padded(whole, int(planned.counts[rows].max())), strict=True):
                yield Batch(frames.windows(starts), *fields)

    def _cut(self, job: tuple[Planned, Indices]) -> tuple[list[NDArray[np.generic]], int]:
        """A batch's arrays, and the most boxes that a crop has."""

        def read(row: int) -> tuple[int, Pixels]:
            place = int(planned.frames[row]), int(planned.levels[row]), planned.corners[row].tolist()
            return row, self._plan.store.window(*place, self._plan.side)

        planned, wanted = job
        found = [self._first_readable(read, np.arange(len(planned.frames)), row) for row in wanted]
        rows = [row for row, _ in found]
        arrays = [np.stack([window for _, window in found]), *(field[rows] for field in planned.fields)]
        return arrays, int(planned.counts[rows].max())

    def _send(self, array: NDArray[np.generic]) -> Tensor:
        tensor = torch.from_numpy(array)
        return (tensor.pin_memory() if self._device.type == "cuda" else tensor).to(self._device, non_blocking=True)

    def _padded(self, batch: Batch, count: int) -> Batch:
        """With room for that many boxes a crop: on a CPU no more, and on a GPU a number that seldom changes."""
        while self._most_boxes < count:
            self._most_boxes *= 2
        more = (self._most_boxes if self._device.type == "cuda" else max(count, 1)) - batch.labels.shape[-1]
        boxes, labels = F.pad(batch.boxes, (0, 0, 0, more)), F.pad(batch.labels, (0, more), value=IGNORE)
        return batch._replace(boxes=boxes, labels=labels)
