"""Train, val and test splits that never cut through a group."""

import logging
import operator
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from vantage.data.dataset import MASK, Dataset, Record
from vantage.data.folder import all_frames, open_dataset
from vantage.data.groups import group_names
from vantage.data.nuisances import value_names
from vantage.data.sequences import sequence_of, sequences
from vantage.data.split_lists import FOLDER, list_outputs, write_lists
from vantage.errors import InputError, abridge, suggest
from vantage.telemetry.conditions import column_key

logger = logging.getLogger(__name__)

SPLITS = ("train", "val", "test")
_OPERATORS = {
    "<=": operator.le,
    ">=": operator.ge,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}
_MOVES = 5000  # about how many single moves the search tries


def split_dataset(
    root: Path,
    output: Path,
    *,
    by: str = "group",
    val: float = 0.15,
    test: float = 0.15,
    train_if: Sequence[str] = (),
    seed: int = 0,
    group_by: str = "",
    overwrite: bool = False,
) -> tuple[dict[str, list[Record]], int]:
    """Share out all the dataset's frames, each class as evenly as whole groups allow, and list them in `output`.

    Returns the splits, and the number of frames in none.

    Args:
        by: what to keep whole besides the dataset's groups; see `group_names`.
        val, test: the wanted shares of the frames.
        train_if: rules such as `altitude_m<100`. Train and val get frames that meet all of them, and test
            gets frames that break one. A group that has both kinds goes to one side and loses the other kind.
    """
    if not (val >= 0 and test >= 0 and val + test < 1):
        raise InputError("--val and --test are shares of the frames, and must add up to less than 1.")
    dataset = open_dataset(root, group_by=group_by, use_lists=False)
    if output.resolve() != dataset.root and any(path.name != FOLDER for path in output.glob("[!.]*")):
        raise InputError(f"{output} holds other files. Give --output a new folder.")
    with list_outputs(output) as outputs:
        if not overwrite:
            outputs.claim_all(f"{output / FOLDER} exists. Add --overwrite to replace it, or choose another --output.")
        records = all_frames(dataset)
        keeps_climbs = dataset.has_masks and (by == "group" or all(record["group"] for record in records))
        if keeps_climbs and not train_if and _lacks_climbs(records, 1 + bool(val) + bool(test)):
            splits = _within_climbs(records, val, test)
        else:
            splits = _by_groups(dataset, records, by, val, test, train_if, seed)
            # Frames that had no group keep the one that they were split by.
            group_by = group_by or ("" if all(record["group"] for record in records) else by)
        write_lists(outputs, dataset.root, splits, group_by, len(records))
    return splits, len(records) - sum(map(len, splits.values()))


def _lacks_climbs(records: Sequence[Record], splits: int) -> bool:
    return len({sequence_of(record) for record in records if MASK in record}) < splits


def _within_climbs(records: Sequence[Record], val: float, test: float) -> dict[str, list[Record]]:
    """Hold out masks from along the climbs. Each climb's first stays, since the other frames' labels come from it."""
    climbs = ([record for record in frames if MASK in record] for frames in sequences(records))
    spare = [record for masked in climbs for record in masked[1:]]
    counts = {split: max(1, round(share * len(spare))) for split, share in (("val", val), ("test", test)) if share}
    if (total := sum(counts.values())) > len(spare):
        raise InputError(
            f"Too few frames have masks to fill {' and '.join(counts)}, besides the first of each climb. "
            "Label more, or ask for fewer splits (--test 0)."
        )
    logger.warning(
        "There are too few climbs to keep each whole, so the scores will be for scenes that the model knows."
    )
    turns = sorted(((turn + 0.5) / count, split) for split, count in counts.items() for turn in range(count))
    held = {id(spare[(2 * place + 1) * len(spare) // (2 * total)]): split for place, (_, split) in enumerate(turns)}
    return {split: [one for one in records if held.get(id(one), "train") == split] for split in ("train", *counts)}


def _by_groups(
    dataset: Dataset, records: Sequence[Record], by: str, val: float, test: float, train_if: Sequence[str], seed: int
) -> dict[str, list[Record]]:
    units = _units(records, by, dataset)
    rules = [_parse_rule(rule, records) for rule in train_if]
    verdicts = [[rule(record["conditions"]) for rule in rules] for record in records]
    seen = np.array([all(verdict) for verdict in verdicts])
    unseen = np.array([False in verdict for verdict in verdicts]) if rules else seen
    if not (seen.any() and unseen.any()):
        raise InputError(
            f"{'Every' if seen.any() else 'No'} frame whose conditions are known meets {' and '.join(train_if)}."
        )

    # What each unit would bring to each split: (splits, units, frames and then each class's boxes).
    counts = np.array(
        [[1, *np.bincount(r["annotations"].rows["category_id"], minlength=len(dataset.classes))] for r in records]
    )
    if dataset.has_masks:  # what matters is that each split gets labelled frames
        counts = np.array([[int(MASK in record)] * 2 for record in records])
    eligible = np.stack([seen, seen, unseen])
    offers = np.zeros((len(SPLITS), units.max() + 1, counts.shape[1]))
    for offer, chosen in zip(offers, eligible, strict=True):
        np.add.at(offer, units[chosen], counts[chosen])
    shares = np.array([1 - val, val, 1] if rules else [1 - val - test, val, test])
    sides = _assign(offers, shares, np.random.default_rng(abs(seed)))[units]

    splits = {
        split: [records[frame] for frame in np.flatnonzero((sides == side) & eligible[side]).tolist()]
        for side, split in enumerate(SPLITS)
        if shares[side]
    }
    if empty := [split for split, frames in splits.items() if not frames]:
        raise InputError(
            f"{units.max() + 1} whole groups cannot fill {' and '.join(empty)}. "
            "Ask for fewer splits (--val 0 or --test 0), or define smaller groups with --group-by."
        )
    return splits


def _units(records: Sequence[Record], by: str, dataset: Dataset) -> NDArray[np.int64]:
    """Number the sets of frames that must stay together: those linked by a group or by a value of `by`."""
    chosen = group_names(records, by, dataset.root)
    if unknown := [record["file_name"] for record, name in zip(records, chosen, strict=True) if name is None]:
        raise InputError(
            f"{len(unknown)} of {len(records)} frames have no {by}: {abridge(unknown, 2)}. Give it in conditions.csv, "
            "or use --by folder, --by 'PATTERN', or --by file if no two images are from one flight."
        )
    nodes: dict[tuple[int, str], int] = {}
    links = [
        (frame, nodes.setdefault((kind, name), len(records) + len(nodes)))
        for kind, names in enumerate((chosen, [record["group"] for record in records]))
        for frame, name in enumerate(names)
        if name is not None
    ]
    graph = coo_array((np.ones(len(links)), tuple(np.transpose(links))), shape=(len(records) + len(nodes),) * 2)
    return np.asarray(connected_components(graph, directed=False)[1][: len(records)], dtype=np.int64)


def _assign(offers: NDArray[np.float64], shares: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.int64]:
    """Each unit's split: the best of several random starts, each improved by moving one unit at a time."""
    count, open_sides = offers.shape[1], np.flatnonzero(shares)
    wanted = (shares[:, None] * offers.sum(axis=1))[open_sides]
    offers = offers[open_sides]
    importance = np.array([1] + [0.5 / (offers.shape[2] - 1)] * (offers.shape[2] - 1)) * (wanted > 0)

    def cost(got: NDArray[np.float64]) -> NDArray[np.float64]:
        """A split at half its share is as bad as one at double, and an empty one is far worse."""
        return np.asarray((importance * np.log((got + 0.01) / (wanted + 0.01)) ** 2).sum(axis=(-2, -1)))

    moves = np.eye(len(open_sides))[:, :, None]
    attempts = []
    for _ in range(max(1, min(50, _MOVES // (3 * count)))):
        sides = rng.choice(np.arange(len(open_sides)), (count,), p=shares[open_sides] / shares.sum())
        got = np.stack([offer[sides == side].sum(axis=0) for side, offer in enumerate(offers)])
        for unit in np.concatenate([rng.permutation(count) for _ in range(3)]):
            options = got + (moves - moves[sides[unit]]) * offers[:, unit]
            sides[unit] = cost(options).argmin()
            got = options[sides[unit]]
        attempts.append((float(cost(got)), sides))
    return open_sides[min(attempts, key=operator.itemgetter(0))[1]]


def _parse_rule(rule: str, records: Sequence[Record]) -> Callable[[dict[str, Any]], bool | None]:
    """A test of a frame's conditions, which answers None if the value is unknown."""
    if not (match := re.fullmatch(rf"(.+?)({'|'.join(_OPERATORS)})=?(.+)", rule)):
        raise InputError(f"Cannot read the rule '{rule}'. Write it like light=day or altitude_m<100.")
    column, sign, text = column_key(match[1]), match[2], match[3].strip()
    known = [record["conditions"][column] for record in records if column in record["conditions"]]
    if not known:
        columns = sorted({name for record in records for name in record["conditions"]})
        raise InputError(f"No frame has a value for '{column}'.{suggest(column, columns)} Known: {', '.join(columns)}.")
    if all(isinstance(value, int | float) for value in known):
        try:
            bound = float(text)
        except ValueError:
            raise InputError(f"In the rule '{rule}', {column} needs a number.") from None
        return lambda frame: _OPERATORS[sign](frame[column], bound) if column in frame else None
    if sign not in ("=", "!="):
        raise InputError(f"In the rule '{rule}', {column} holds names, so only = and != apply.")
    wanted = {name.strip().casefold() for name in text.split(",")}
    if strange := wanted - {name.casefold() for value in known for name in value_names(value)}:
        raise InputError(f"In the rule '{rule}', no frame has the {column} {abridge(sorted(strange))}.")

    def test(frame: dict[str, Any]) -> bool | None:
        answers = {(name.casefold() in wanted) == (sign == "=") for name in value_names(frame.get(column, []))}
        return answers.pop() if len(answers) == 1 else None

    return test
