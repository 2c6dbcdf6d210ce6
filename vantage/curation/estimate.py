"""Estimate the conditions that most frames lack from the few that have them: the work of `vantage label`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import RidgeClassifierCV, RidgeCV
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GroupKFold, cross_val_predict

from vantage.curation.descriptors import describe
from vantage.data import condition_table
from vantage.data.dataset import Record
from vantage.data.folder import all_frames, open_dataset
from vantage.data.nuisances import Nuisance
from vantage.data.split_lists import listed_name
from vantage.errors import InputError, suggest
from vantage.outputs import Outputs
from vantage.telemetry.conditions import column_key, is_alias
from vantage.terminal import print_table

MIN_LABELLED = 10
_FOLDS = 5
_MARGIN = 0.1  # how far above chance the accuracy must be, as well as two standard errors, to write estimates
_PENALTIES = np.geomspace(1e-2, 1e2, 9)


@dataclass(frozen=True)
class ColumnEstimate:
    """How one column went.

    Attributes:
        missing: how many frames lack a value; `written` of them got an estimate.
        near: the balanced accuracy, cross-validated by frame. It stands for frames of the labelled groups, and of
            none. For numbers it is over up to three equal bins.
        far: the same with whole groups held out, which stands for frames of other groups. None with too few groups.
        problem: why some frames got no estimate.
    """

    column: str
    labelled: int
    missing: int
    written: int = 0
    chance: float | None = None
    near: float | None = None
    far: float | None = None
    problem: str = ""


def estimate_conditions(
    root: Path, columns: Sequence[str] = (), backbone: str | None = "resnet18.tv_in1k", group_by: str = ""
) -> list[ColumnEstimate]:
    """Add estimates to conditions.csv, marked as such, in place of earlier ones. Given values stay as they are.

    Args:
        columns: by default, each that some frames have and others lack.
        backbone: the timm model that embeds the frames, or None to go by boxes and tones alone.
    """
    dataset = open_dataset(root, group_by=group_by, use_lists=False)
    records = all_frames(dataset)
    given = [
        {c: v for c, v in r["conditions"].items() if c not in r.get(condition_table.ESTIMATED, ())} for r in records
    ]
    present = list(dict.fromkeys(column for frame in given for column in frame))
    columns = [column_key(column) for column in columns]
    for column in set(columns) - set(present):
        raise InputError(f"No frame has a value for '{column}'.{suggest(column, present)}")
    if not present:
        raise InputError(
            f"No frame has any condition. List at least {MIN_LABELLED}, better 50 or more, in "
            f"{condition_table.find_file(dataset.root)}: a `file` column, and one such as light, altitude or view."
        )
    named = {column for frame in given for column, value in frame.items() if isinstance(value, str)}
    usual = [column for column in present if column in named or not is_alias(column)]
    if not (columns := [column for column in columns or usual if not all(column in frame for frame in given)]):
        return []

    features = np.hstack([_standardise(block) for block in describe(records, len(dataset.classes), backbone)])
    guesses: list[dict[str, Any]] = [{} for _ in records]
    estimates = [_estimate(column, records, given, features, guesses) for column in columns]
    rows = [
        condition_table.Row(listed_name(record, dataset.root), values | {condition_table.ESTIMATED: " ".join(values)})
        for record, values in zip(records, guesses, strict=True)
        if values
    ]
    if rows:
        renewed = [estimate.column for estimate in estimates if estimate.written]
        table = condition_table.find_file(dataset.root)
        with Outputs(dataset.root, "label") as outputs:
            outputs.amend(table.name, lambda: condition_table.with_rows(table, rows, replaces_estimates_of=renewed))
    return estimates


def print_estimates(estimates: Sequence[ColumnEstimate]) -> None:
    if not estimates:
        print("Every frame has every condition already.")
        return
    header = ["column", "labelled", "chance", "in their groups", "in other groups", "estimated", ""]
    rows = [
        [
            one.column,
            str(one.labelled),
            *("-" if share is None else f"{share:.0%}" for share in (one.chance, one.near, one.far)),
            f"{one.written} of {one.missing}",
            one.problem,
        ]
        for one in estimates
    ]
    print_table("Cross-validated balanced accuracy", header, [rows])


def _estimate(
    column: str,
    records: Sequence[Record],
    given: Sequence[dict[str, Any]],
    features: NDArray[np.float64],
    guesses: list[dict[str, Any]],
) -> ColumnEstimate:
    known = [frame for frame, values in enumerate(given) if isinstance(values.get(column), str | int | float)]
    unknown = [frame for frame, values in enumerate(given) if column not in values]
    estimate = ColumnEstimate(column, len(known), len(unknown))
    if len(known) < MIN_LABELLED:
        return replace(estimate, problem=f"label at least {MIN_LABELLED} frames")
    bins = Nuisance(column, column).fit(given[frame] for frame in known)
    if len(bins.classes) < 2:
        return replace(estimate, problem="the labelled frames all have one value")
    truth = np.array([bins.label(given[frame]) for frame in known])
    targets = np.array([given[frame][column] for frame in known]) if bins.edges else truth
    model = RidgeCV(_PENALTIES) if bins.edges else RidgeClassifierCV(_PENALTIES, class_weight="balanced")

    def accuracy(groups: NDArray[Any]) -> float:
        folds = GroupKFold(min(_FOLDS, len(set(groups))), shuffle=True, random_state=0)
        tried = cross_val_predict(model, features[known], targets, groups=groups, cv=folds)
        return balanced_accuracy_score(truth, np.searchsorted(bins.edges, tried, "right") if bins.edges else tried)

    groups = np.array([records[frame]["group"] or "" for frame in known])
    # Holding out a class's only group would test on a class that the fold never saw.
    is_spread = all(len(set(groups[truth == label])) > 1 for label in set(truth))
    near, far, chance = accuracy(np.arange(len(known))), accuracy(groups) if is_spread else None, 1 / len(bins.classes)
    noise = chance * np.sqrt(chance * (1 - chance) * (1 / np.bincount(truth).clip(min=1)).sum())
    least, seen = chance + max(_MARGIN, 2 * noise), {None, *groups.tolist()}
    trusted = [frame for frame in unknown if (near if records[frame]["group"] in seen else far or 0) >= least]

    if trusted:
        predicted = model.fit(features[known], targets).predict(features[trusted]).clip(targets.min(), targets.max())
        for frame, value in zip(trusted, predicted.tolist(), strict=True):
            guesses[frame][column] = (
                round(value, 1 if np.ptp(targets) > 5 else 4) if bins.edges else bins.classes[value]
            )
    problem = "too near chance; label more frames, from more groups" if len(trusted) < len(unknown) else ""
    return replace(estimate, written=len(trusted), chance=chance, near=near, far=far, problem=problem)


def _standardise(block: NDArray[np.float64]) -> NDArray[np.float64]:
    """Give each block the same say, however many features it has. Unknown values become the mean."""
    masked = np.ma.masked_invalid(block)
    scores = ((masked - masked.mean(axis=0)) / (masked.std(axis=0) + 1e-6)).filled(0).clip(-4, 4)
    return np.asarray(scores / (np.sqrt(scores.var(axis=0).sum()) + 1e-6))
