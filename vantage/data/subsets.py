"""A split's frames under each condition, with their scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vantage.data.dataset import Record
from vantage.data.nuisances import Nuisance

type Members = NDArray[np.int64]


@dataclass(frozen=True)
class Subset:
    """One class of one nuisance; or, with no nuisance, the whole split. `members` is 1 or 0 for each frame."""

    nuisance: str
    name: str
    members: Members
    scores: dict[str, Any]

    @property
    def title(self) -> str:
        return f"{self.nuisance}: {self.name}" if self.nuisance else self.name


def by_condition(
    records: Sequence[Record], nuisances: Sequence[Nuisance], score: Callable[[Members], dict[str, Any]]
) -> list[Subset]:
    """Each condition, and last the whole split. A nuisance that no frame has is left out."""
    frames, subsets = [record["conditions"] for record in records], []
    for nuisance in nuisances:
        nuisance = nuisance.fit(frames).including(frames)
        members = np.zeros((len(nuisance.classes), len(records)), np.int64)
        for index, frame in enumerate(frames):
            members[nuisance.members(frame), index] = 1
        for name, chosen in zip(nuisance.classes, members, strict=True) if members.any() else ():
            subsets.append(Subset(nuisance.name, name, chosen, score(chosen)))
    everything = np.ones(len(records), np.int64)
    return [*subsets, Subset("", "overall", everything, score(everything))]


def nest(subsets: Sequence[Subset]) -> dict[str, Any]:
    """The scores in the shape of results.json."""
    conditions: dict[str, dict[str, Any]] = {}
    for subset in subsets[:-1]:
        conditions.setdefault(subset.nuisance, {})[subset.name] = subset.scores
    return {"overall": subsets[-1].scores, "conditions": conditions}
