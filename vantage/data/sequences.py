"""A split's frames as sequences, in the order in which they were taken."""

import os
from collections import defaultdict
from collections.abc import Sequence

from vantage.data.dataset import Record
from vantage.media.images import natural


def sequence_of(record: Record) -> str:
    return record["group"] or os.path.dirname(record["file_name"])


def sequences(records: Sequence[Record]) -> list[list[Record]]:
    """Each group's frames by pose, and then by name. Frames without a group go by their folder."""
    groups = defaultdict(list)
    for record in records:
        groups[sequence_of(record)].append(record)
    for frames in groups.values():
        frames.sort(key=lambda record: natural(record["file_name"]))
        if has_poses(frames):
            frames.sort(key=lambda record: record["conditions"]["pose"])
    return list(groups.values())


def has_poses(frames: Sequence[Record]) -> bool:
    return all(isinstance(record["conditions"].get("pose"), int | float) for record in frames)
