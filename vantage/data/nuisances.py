"""Nuisances turn a frame's raw conditions into classes."""

import bisect
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from vantage.errors import InputError, suggest
from vantage.telemetry.conditions import column_key

UNKNOWN = -1
MAX_CLASSES = 100
_BINS = 3
_ZOOM_TOLERANCE = 1.1

type _Frame = Mapping[str, Any]  # its conditions


@dataclass(frozen=True)
class Nuisance:
    """One condition, cut into classes by bin edges or by named values.

    Attributes:
        column: the key in `record["conditions"]`.
        classes: the class names; empty until `fit` has seen the training split.
        edges: for numbers, ascending. A value equal to an edge falls in the class above it.
        values: for names, the raw values that a class stands for, where they differ from its name.
    """

    name: str
    column: str
    classes: tuple[str, ...] = ()
    edges: tuple[float, ...] = ()
    values: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def members(self, conditions: _Frame) -> list[int]:
        """The classes that a frame is scored under: usually one, but none if unknown, or several."""
        value = conditions.get(self.column)
        if value is None or value != value:
            return []
        if self.edges:
            if not isinstance(value, int | float):
                raise InputError(f"Nuisance '{self.name}' has bin edges, but {self.column} holds '{value}'.")
            return [bisect.bisect_right(self.edges, value)]
        held = {name.casefold() for name in value_names(value)}
        return [
            index
            for index, name in enumerate(self.classes)
            if any(_spell(raw).casefold() in held for raw in self.values.get(name, (name,)))
        ]

    def label(self, conditions: _Frame, zoom: float = 1.0) -> int:
        """The class that a head should predict for a frame magnified by `zoom`, or UNKNOWN.

        A magnified frame looks lower. A height in metres moves with it; a named altitude cannot be
        moved, so it is masked.
        """
        if self.name == "altitude" or self.column == "altitude_m":
            height = conditions.get(self.column)
            if self.edges and isinstance(height, int | float):
                conditions = {self.column: height / zoom}
            elif abs(math.log(zoom)) > math.log(_ZOOM_TOLERANCE):
                return UNKNOWN
        members = self.members(conditions)
        return members[0] if len(members) == 1 else UNKNOWN

    def fit(self, frames: Iterable[_Frame]) -> Self:
        """Choose classes from the data, unless they are given: each name, or up to three equal bins."""
        frames = list(frames)
        # Frames labelled by eye have a column `altitude` with names, in place of `altitude_m`.
        if not any(self.column in frame for frame in frames) and any(self.name in frame for frame in frames):
            return replace(self, column=self.name, classes=self.classes if self.edges or self.values else ()).fit(
                frames
            )
        if self.classes:
            return self
        known = [value for frame in frames if (value := frame.get(self.column)) is not None and value == value]
        if known and all(isinstance(value, int | float) for value in known):
            edges = _even_edges(np.array(known, dtype=float))
            return replace(self, edges=edges, classes=_bin_names(edges) if edges else (_spell(known[0]),))
        names = {name.casefold(): name for value in reversed(known) for name in value_names(value)}
        if len(names) > MAX_CLASSES:
            raise InputError(
                f"Nuisance '{self.name}' would have {len(names)} classes (the limit is {MAX_CLASSES}). "
                f"Merge them with NUISANCES.{self.name}.VALUES."
            )
        return replace(self, classes=tuple(sorted(names.values())))

    def including(self, frames: Iterable[_Frame]) -> Self:
        """With a class for each name that these frames have and the training split had not, so that it is scored."""
        if self.edges or self.values:
            return self
        strangers = [frame for frame in frames if self.column in frame and not self.members(frame)]
        names = {name.casefold(): name for frame in strangers for name in value_names(frame[self.column])}
        return replace(self, classes=(*self.classes, *sorted(names.values())[:MAX_CLASSES]))

    def wordings(self) -> dict[str, str]:
        """For heights and pitches, each class as a reader would say it, with its unit."""
        if not self.edges or not (words := bin_wordings(self.column, self.edges)):
            return {}
        is_named = self.classes != _bin_names(self.edges)
        return {name: f"{name}, {own}" if is_named else own for name, own in zip(self.classes, words, strict=True)}

    def lack(self, frames: Iterable[_Frame]) -> str | None:
        """Why a head could learn nothing from these frames, if it could not."""
        present = {self.label(frame) for frame in frames} - {UNKNOWN}
        if not present:
            return f"has no labels (no frame has a usable {self.column})"
        return f"has only the class '{self.classes[present.pop()]}'" if len(present) == 1 else None

    @classmethod
    def from_config(cls, name: str, entry: Any, column: str) -> Self:
        """Read `NUISANCES.<name>`; `column` applies where the entry names none."""
        keys = ("COLUMN", "CLASSES", "EDGES", "VALUES")
        if not isinstance(entry, Mapping):
            raise InputError(f"NUISANCES.{name} must be a mapping with any of {', '.join(keys)}.")
        for key in entry.keys() - keys:
            raise InputError(f"Unknown config key NUISANCES.{name}.{key}.{suggest(key, keys)}")
        try:
            edges = tuple(float(edge) for edge in _listed(entry.get("EDGES", ())))
            values = {str(key): tuple(_listed(raw)) for key, raw in entry.get("VALUES", {}).items()}
        except TypeError, ValueError, AttributeError:
            raise InputError(f"NUISANCES.{name}: EDGES is a list of numbers, VALUES a mapping of lists.") from None
        classes = tuple(map(_spell, _listed(entry.get("CLASSES", ())))) or tuple(values) or _bin_names(edges)
        if edges and (list(edges) != sorted(set(edges)) or len(classes) != len(edges) + 1):
            raise InputError(f"NUISANCES.{name}: EDGES must ascend, and number one fewer than CLASSES.")
        return cls(name, column_key(str(entry.get("COLUMN", column))), classes, edges, values)

    def to_config(self) -> dict[str, Any]:
        values = {name: list(raw) for name, raw in self.values.items()}
        return {"COLUMN": self.column, "CLASSES": list(self.classes), "EDGES": list(self.edges), "VALUES": values}


WEATHER = Nuisance("weather", "light", ("day", "night"))
DEFAULT_NUISANCES = (Nuisance("altitude", "altitude_m"), Nuisance("view", "pitch_deg"), WEATHER)


def define_nuisances(defaults: Iterable[Nuisance], entries: Mapping[str, Any]) -> list[Nuisance]:
    """A dataset's nuisances, redefined and extended by the config's NUISANCES."""
    nuisances = {nuisance.name: nuisance for nuisance in defaults}
    for name, entry in entries.items():
        nuisances[name] = Nuisance.from_config(name, entry, nuisances[name].column if name in nuisances else name)
    return list(nuisances.values())


def _listed(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


def value_names(value: Any) -> list[str]:
    """A raw value as text. It can be several names, as a frame's view can."""
    return [_spell(one) for one in _listed(value)]


def _spell(value: Any) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _even_edges(values: np.ndarray) -> tuple[float, ...]:
    """Edges between distinct values, as round as the gap allows, that share the frames evenly."""
    distinct, counts = np.unique(values, return_counts=True)
    below = np.cumsum(counts)[:-1] / len(values)
    if len(distinct) <= _BINS:
        gaps = set(range(len(below)))
    else:
        gaps = {int(np.abs(below - share / _BINS).argmin()) for share in range(1, _BINS)}
    return tuple(_round_between(float(distinct[gap]), float(distinct[gap + 1])) for gap in sorted(gaps))


def _round_between(low: float, high: float) -> float:
    candidates = (round((low + high) / 2, digits) for digits in range(-3, 10))
    return next((edge + 0.0 for edge in candidates if low < edge < high), high)


def bin_wordings(column: str, edges: Sequence[float]) -> list[str]:
    """For the bins below, between and above those edges; or none, for a column without a known unit."""
    if column == "altitude_m":
        between = (f"{low:g}–{high:g} m" for low, high in itertools.pairwise(edges))
        return [f"below {edges[0]:g} m", *between, f"{edges[-1]:g} m and above"]
    if column == "pitch_deg" and edges[-1] < 0:
        between = (f"{-high:g}–{-low:g}° down" for low, high in itertools.pairwise(edges))
        return [f"steeper than {-edges[0]:g}°", *between, f"{-edges[-1]:g}° down or flatter"]
    return []


def _bin_names(edges: Sequence[float]) -> tuple[str, ...]:
    if not edges:
        return ()
    spelt = [_spell(edge) for edge in edges]
    between = (f"{low} to {high}" for low, high in itertools.pairwise(spelt))
    return (f"below {spelt[0]}", *between, f"from {spelt[-1]}")
