"""What is wrong with a dataset. Each finding is one sentence that says what to do."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from vantage.data.annotations import Rows, all_boxes
from vantage.data.condition_table import ESTIMATED
from vantage.data.dataset import Record, labelled_size
from vantage.data.names import source_image
from vantage.data.nuisances import UNKNOWN, Nuisance
from vantage.errors import abridge

_ALTITUDES_M = (-500, 3000)
_RARE_BOXES, _RARE_SHARE = 30, 0.01
_CONFOUNDED = 0.25  # Cramér's V
_MIN_FRAMES = 20
SHARES = "no box is larger than a pixel. They must be in pixels, not in shares of the frame."


def annotation_warnings(
    splits: Mapping[str, Sequence[Record]], classes: Sequence[str], nuisances: Sequence[Nuisance]
) -> list[str]:
    """The checks that open no image. Confounds and rare `classes` of boxes are judged on the split `train`."""
    warnings = []
    for split, records in splits.items():
        warnings += [f"{split}: {text}" for check in (_boxes, _values, _groups) for text in check(records)]
    warnings += _leaks(splits)
    if classes and (train := splits.get("train")):
        warnings += [
            f"train: {text}" for text in (*_rare_classes(train, classes), *_confounds(train, classes, nuisances))
        ]
    return warnings


def are_shares(boxes: Rows) -> bool:
    return bool(len(boxes) and boxes["bbox"][:, 2:].max() <= 1)


def _boxes(records: Sequence[Record]) -> Iterator[str]:
    frames, rows = all_boxes(records)
    sizes = np.array([labelled_size(record) or (np.inf, np.inf) for record in records]).reshape(-1, 2)
    is_flat, is_outside = (rows["bbox"][:, 2:] <= 0).any(axis=1), np.zeros(len(rows), bool)
    for axis in (0, 1):
        middle = rows["bbox"][:, axis] + rows["bbox"][:, axis + 2] / 2
        is_outside |= (middle < 0) | (middle > sizes[frames, axis])
    flat, outside = ([records[i]["file_name"] for i in frames[chosen]] for chosen in (is_flat, is_outside & ~is_flat))
    if are_shares(rows):
        yield SHARES
    if flat:
        yield f"{len(flat)} degenerate boxes have no width or no height, and cannot be learnt or found: {_files(flat)}."
    if outside:
        yield f"{len(outside)} boxes are mostly off the image. Are they x, y, width, height? {_files(outside)}."


def _values(records: Sequence[Record]) -> Iterator[str]:
    heights = ((record["conditions"].get("altitude_m", 0), record["file_name"]) for record in records)
    if odd := [(value, file) for value, file in heights if not _ALTITUDES_M[0] <= value <= _ALTITUDES_M[1]]:
        yield (
            f"altitude_m is impossible in {len(odd)} frames, such as {odd[0][0]:g} in {odd[0][1]}. "
            "It is metres above take-off: is it in millimetres, or above sea level?"
        )
    if estimated := Counter(column for record in records for column in record.get(ESTIMATED, ())):
        yield f"some conditions are estimates: {abridge(f'{name} in {n} frames' for name, n in estimated.items())}."


def _groups(records: Sequence[Record]) -> Iterator[str]:
    if unknown := sum(record["group"] is None for record in records):
        yield (
            f"the group is unknown for {unknown} of {len(records)} frames, so a leak between splits cannot be ruled "
            "out. Add a group column to conditions.csv."
        )


def _leaks(splits: Mapping[str, Sequence[Record]]) -> Iterator[str]:
    for (first, ours), (second, theirs) in itertools.combinations(splits.items(), 2):
        if {first, second} in ({"trainval", "train"}, {"trainval", "val"}):
            continue
        if files := {source_image(r["file_name"]) for r in ours} & {source_image(r["file_name"]) for r in theirs}:
            yield f"leak: {len(files)} images are in both {first} and {second}: {_files(sorted(files))}."
        if groups := {record["group"] for record in ours} & {record["group"] for record in theirs} - {None}:
            frames = sum(record["group"] in groups for record in theirs)
            yield (
                f"leak: {len(groups)} groups are in both {first} and {second} ({abridge(sorted(groups), 3)}), "
                f"and hold {frames} of {second}'s {len(theirs)} frames. Its scores will flatter the model; "
                "`vantage split` keeps groups whole."
            )


def _rare_classes(records: Sequence[Record], classes: Sequence[str]) -> Iterator[str]:
    counts = np.bincount(all_boxes(records, crowds=False)[1]["category_id"], minlength=len(classes))
    least = max(_RARE_BOXES, min(_RARE_SHARE, 0.1 / len(classes)) * counts.sum())
    if rare := [f"{name} ({counts[label]})" for label, name in enumerate(classes) if counts[label] < least]:
        yield f"rare classes, of {counts.sum()} boxes: {abridge(rare, 10)}. Label more, or merge them into others."


def _confounds(records: Sequence[Record], classes: Sequence[str], nuisances: Sequence[Nuisance]) -> Iterator[str]:
    labelled = [(n, np.array([n.label(record["conditions"]) for record in records])) for n in nuisances if n.classes]
    frames, rows = all_boxes(records)
    labels = rows["category_id"]
    groups, group_labels = np.unique([str(record["group"]) for record in records], return_inverse=True)
    group_labels[[record["group"] is None for record in records]] = UNKNOWN
    for index, (nuisance, ours) in enumerate(labelled):
        for other, theirs in labelled[index + 1 :]:
            if found := _association(ours, nuisance.classes, theirs, other.classes, "frames"):
                yield f"{nuisance.name} is confounded with {other.name} {found}. Hiding one partly hides the other."
        if found := _association(ours[frames], nuisance.classes, labels, classes, "boxes", len(records)):
            yield (
                f"{nuisance.name} is confounded with the object classes {found}. An adversary that hides "
                f"{nuisance.name} can hide the objects too: compare with γ = 0."
            )
        # With many groups it does no harm that each keeps to one condition.
        if len(groups) < _MIN_FRAMES and (
            found := _association(group_labels, groups.tolist(), ours, nuisance.classes, "frames")
        ):
            yield f"{nuisance.name} is confounded with the group {found}. Its differences may be the scenes'."


def _association(
    a: NDArray[np.int64],
    a_names: Sequence[str],
    b: NDArray[np.int64],
    b_names: Sequence[str],
    unit: str,
    frames: int = 0,
) -> str | None:
    """If two labellings go together, their Cramér's V and the cell that shows it best."""
    known = (a != UNKNOWN) & (b != UNKNOWN)
    table = np.zeros((len(a_names), len(b_names)))
    np.add.at(table, (a[known], b[known]), 1)
    rows, columns = table.sum(axis=1), table.sum(axis=0)
    sides = [int(np.count_nonzero(sums)) - 1 for sums in (rows, columns)]
    samples = min(int(known.sum()), frames or len(a))
    if samples < _MIN_FRAMES or min(sides) < 1:
        return None
    expected = np.outer(rows, columns) / known.sum()
    residuals = (table - expected) / np.sqrt(expected.clip(min=1e-9))
    # Less what chance alone gives, so that small datasets do not raise false alarms.
    v = np.sqrt(max(0, (residuals**2).sum() / known.sum() - sides[0] * sides[1] / (samples - 1)) / min(sides))
    if v < _CONFOUNDED:
        return None
    i, j = divmod(int(residuals.argmax()), len(b_names))
    return (
        f"(Cramér's V {v:.2f}): {table[i, j] / rows[i]:.0%} of the {unit} under '{a_names[i]}' are '{b_names[j]}', "
        f"against {(columns[j] - table[i, j]) / (known.sum() - rows[i]):.0%} elsewhere"
    )


def _files(paths: Sequence[str]) -> str:
    return abridge(dict.fromkeys(paths), 3)
