"""Several runs in one process, each on its own CUDA stream. One small network leaves most of a GPU idle."""

from collections.abc import Sequence

import torch
from detectron2.utils.events import EventStorage

from vantage.engine.trainer import PhasedTrainer

_SETTLES_EVERY = 1000  # while the host waits for one run, it feeds none of the others


def train_side_by_side(trainers: Sequence[PhasedTrainer]) -> None:
    streams = [torch.cuda.Stream() if trainer.replays else None for trainer in trainers]
    for trainer, stream in zip(trainers, streams, strict=True):
        trainer.storage, trainer.settles_every = EventStorage(), _SETTLES_EVERY
        if stream:
            stream.wait_stream(torch.cuda.current_stream())
    for step in range(max(trainer.max_iter for trainer in trainers)):
        for trainer, stream in zip(trainers, streams, strict=True):
            if step < trainer.max_iter:
                with torch.cuda.stream(stream):
                    trainer.iter = step
                    trainer.run_step()
    if any(streams):
        torch.cuda.synchronize()
