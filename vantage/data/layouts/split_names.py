"""The splits of tools that let their users name them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from copy import copy
from functools import partial
from pathlib import Path

from vantage.data.dataset import Record, split_name
from vantage.files import read_text


def by_split[T](subsets: Iterable[tuple[str, T]]) -> dict[str, list[T]]:
    """`Validation` is `val`, and `Night` keeps its name. The only subset, or CVAT's `default`, serves as `train`."""
    splits = defaultdict(list)
    for name, member in subsets:
        splits[split_name(name) or name].append(member)
    stand_ins = ["default", "trainval" * ("val" not in splits), *(splits if len(splits) == 1 else ())]
    train = next((name for name in stand_ins if name in splits and not split_name(name)), None)
    return {"train" if name == train and "train" not in splits else name: one for name, one in splits.items()}


def split_in(root: Path, *paths: Path) -> str | None:
    """The split that a word below `root` names, as in `MOT17-train/` or `test-dev/`. The innermost counts."""
    words = (word for path in paths for word in reversed(re.split(r"[\W_]+", str(path.relative_to(root)))))
    return next(filter(None, map(split_name, words)), None)


def held_splits(members: Iterable[tuple[str, Record]]) -> dict[str, Callable[[], list[Record]]]:
    """A dataset's splits, from records that are read already, each with its subset."""
    return {split: partial(fresh_copies, own) for split, own in by_split(members).items()}


def fresh_copies(records: Iterable[Record]) -> list[Record]:
    """For a split whose records another split shares, since callers change them."""
    return [record | {key: copy(record[key]) for key in ("conditions", "ignore_regions")} for record in records]


def read_image_sets(home: Path, task: str) -> list[tuple[str, list[str]]]:
    """Pascal VOC's `ImageSets/TASK/SUBSET.txt`: each subset, with its images' paths less their suffixes."""
    paths = sorted(home.glob(f"ImageSets/{task}/[!.]*.txt", case_sensitive=False))
    subsets = []
    for path in paths:
        lines = [line for line in map(str.strip, read_text(path).splitlines()) if line and line[0] != "#"]
        # car_train.txt flags the images of train that hold a car.
        is_flags = "_" in path.stem and all(re.search(r"\s(-1|0|1)$", line) for line in lines)
        if lines and not is_flags:
            subsets.append((path.stem, list(dict.fromkeys(line.replace("\\", "/") for line in lines))))
    return subsets
