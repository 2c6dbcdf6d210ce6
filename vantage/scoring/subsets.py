"""A split's frames under each condition, with their scores."""

from collections.abc import Callable, Mapping, Sequence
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
    wording: str = ""

    @property
    def title(self) -> str:
        return f"{self.nuisance}: {self.wording or self.name}" if self.nuisance else self.name


def by_condition(
    records: Sequence[Record], nuisances: Sequence[Nuisance], score: Callable[[Members], dict[str, Any]]
) -> list[Subset]:
    """Each condition, and last the whole split. Each frame is in a row of each nuisance that any has."""
    frames, subsets = [record["conditions"] for record in records], []
    for nuisance in nuisances:
        nuisance = nuisance.fit(frames).including(frames)
        members = np.zeros((len(nuisance.classes), len(records)), np.int64)
        for index, frame in enumerate(frames):
            members[nuisance.members(frame), index] = 1
        rows = dict(zip(nuisance.classes, members, strict=True))
        for index in np.flatnonzero(~members.any(axis=0)).tolist() if members.any() else ():
            rows.setdefault(_other_row(nuisance, frames[index]), np.zeros(len(records), np.int64))[index] = 1
        if members.any():
            words = nuisance.wordings()
            subsets += [Subset(nuisance.name, name, own, score(own), words.get(name, "")) for name, own in rows.items()]
    everything = np.ones(len(records), np.int64)
    return [*subsets, Subset("", "overall", everything, score(everything))]


def _other_row(nuisance: Nuisance, frame: Mapping[str, Any]) -> str:
    """For a frame in none of the classes. One that was labelled by eye has a name where the others have a number."""
    if nuisance.column in frame:
        return "other"
    return name.casefold() if isinstance(name := frame.get(nuisance.name), str) else "unknown"


def nest(subsets: Sequence[Subset]) -> dict[str, Any]:
    """The scores in the shape of results.json."""
    conditions: dict[str, dict[str, Any]] = {}
    for subset in subsets[:-1]:
        conditions.setdefault(subset.nuisance, {})[subset.name] = subset.scores
    return {"overall": subsets[-1].scores, "conditions": conditions}
