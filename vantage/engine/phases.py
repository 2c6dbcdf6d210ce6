"""A run is a list of phases, and everything random in a step follows from its place in that list."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Phase:
    """Consecutive steps of one kind.

    Phases that train the model draw on one stream of batches and the others on a second, so the model
    sees the same batches whichever other phases a run has, and two recipes can be compared in pairs.
    """

    name: str
    steps: int
    trains_model: bool = True


@dataclass(frozen=True)
class Step:
    """
    Attributes:
        in_phase: steps since the phase began.
        in_stream: earlier steps whose `trains_model` is the same as this one's.
    """

    phase: Phase
    in_phase: int
    in_stream: int

    @property
    def stream(self) -> int:
        return int(self.phase.trains_model)


def step_at(phases: Sequence[Phase], iteration: int) -> Step:
    start, done = 0, {True: 0, False: 0}
    for phase in phases:
        if iteration < start + phase.steps:
            return Step(phase, iteration - start, done[phase.trains_model] + iteration - start)
        start += phase.steps
        done[phase.trains_model] += phase.steps
    raise IndexError(f"The run has only {start} steps.")


def derive_seed(*parts: int) -> int:
    return int(np.random.SeedSequence([len(parts), *parts]).generate_state(1)[0])
