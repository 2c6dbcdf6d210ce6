"""The one place where a frame's conditions come together, for datasets, `predict` and `extract`.

Each source overrides those before it: a photo's tags or a video's log, a HIT-UAV name, the fields that
fields.yaml names, conditions.csv, and `--set`.
"""

import contextlib
import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vantage.data import condition_table, field_rules
from vantage.data.dataset import Record, new_record
from vantage.data.fields import apply_fields, needs_entries
from vantage.data.layouts import hit_uav, read_layout
from vantage.errors import InputError
from vantage.media import video
from vantage.media.images import IMAGE_SUFFIXES, UnreadableImageError, find_files
from vantage.telemetry import Heights, Sample, read_log
from vantage.telemetry.conditions import Conditions
from vantage.telemetry.photos import read_photo
from vantage.telemetry.timeline import Timeline

logger = logging.getLogger(__name__)

_FOLDERS_UP = 4  # from images/train/flight/ to a dataset's root


@dataclass(frozen=True)
class Stated:
    """What the user says about the footage.

    Attributes:
        values: conditions for all of it.
        log, offset_s: a video's flight log, if it is not beside it, and the log's time at the first frame.
    """

    values: Mapping[str, Any] = field(default_factory=dict)
    heights: Heights = field(default_factory=Heights)
    log: Path | None = None
    offset_s: float | None = None


def add_own_conditions(record: Record, heights: Heights, placed: bool = False) -> list[str]:
    """Give a record what its image's tags and name say, and its date as a group. Returns the tags' warnings."""
    path, warnings = Path(record["file_name"]), []
    with contextlib.suppress(UnreadableImageError):  # scoring needs no images; whatever decodes this one names it
        log, date = read_photo(path, heights)
        record["conditions"] |= log.samples[0].conditions(placed)
        record["group"], warnings = record["group"] or date, log.warnings
    record["conditions"] |= hit_uav.conditions_in_name(path)
    return warnings


class Resolver:
    """For files that are not opened as a dataset. The tables above them are read at once, so a bad one stops the job.

    Args:
        placed: the conditions include the logs' positions, so the caller must choose which of them it writes.

    Attributes:
        columns: those that the tables and the user give.
        groups: those that the tables put the files in.
    """

    def __init__(self, paths: Sequence[Path], stated: Stated, placed: bool = False) -> None:
        self._stated, self._values, self._placed = stated, Conditions.parse(stated.values), placed
        self._listed: dict[str, dict[str, Any]] = defaultdict(dict)
        self.groups: dict[Path, str] = {}
        self._said: set[str] = set()
        wanted = set(map(str, paths))
        folders = {folder for parent in {path.absolute().parent for path in paths} for folder in _upwards(parent)}
        for folder in sorted(folders, key=lambda folder: (len(folder.parts), folder)):
            table = condition_table.find_file(folder)
            for record in (*_with_fields(folder), *(_listed_in(table, paths) if table.is_file() else ())):
                if record["file_name"] in wanted:
                    self._listed[record["file_name"]] |= record["conditions"]
                    if record["group"] is not None:
                        self.groups[Path(record["file_name"])] = record["group"]
        self.columns = list(dict.fromkeys(key for one in (*self._listed.values(), self._values) for key in one))

    def of_image(self, path: Path) -> Conditions:
        record = new_record(path, 0)
        for warning in set(add_own_conditions(record, self._stated.heights, self._placed)) - self._said:
            logger.warning("%s, and perhaps more photos: %s.", path, warning)
            self._said.add(warning)
        return self._over(record["conditions"], path)

    def of_video(self, path: Path, logged: bool = True) -> Callable[[float], Conditions]:
        """The conditions at each time. Raises InputError if its log cannot be read, or cannot be placed."""
        if not logged:
            return lambda time: self._over({}, path)
        duration = video.describe(path).duration_s
        log = read_log(self._stated.log or path, self._stated.heights, path)
        for warning in log.warnings:
            logger.warning("%s: %s.", log.path, warning)
        timeline = Timeline(log, duration, self._stated.offset_s)
        is_silent = all(timeline.at((duration or 0) * share / 20) == Sample() for share in range(21))
        if is_silent and (self._stated.log or self._stated.offset_s is not None):
            raise InputError(f"{log.path} gives no conditions for the time of {path.name}. Check --log and --offset.")
        return lambda time: self._over(timeline.at(time).conditions(self._placed), path)

    def _over(self, own: Mapping[str, Any], path: Path) -> Conditions:
        return Conditions(own) | self._listed.get(str(path), {}) | self._values


def _upwards(folder: Path) -> list[Path]:
    return [folder, *folder.parents[: _FOLDERS_UP - 1]]


def _files_below(folder: Path) -> list[Record]:
    paths = find_files(folder, IMAGE_SUFFIXES | video.VIDEO_SUFFIXES)
    return [new_record(path, index) for index, path in enumerate(paths)]


def _with_fields(folder: Path) -> list[Record]:
    """What the folder's fields.yaml gives. Its labels are read only if they hold some of the fields."""
    if not (path := field_rules.find_file(folder)):
        return []
    if needs_entries(stated := field_rules.read_rules(path)):
        dataset = read_layout(folder)
        records = [record for split in dataset.splits for record in dataset.records(split)]
    else:
        records = _files_below(folder)
    for warning in apply_fields(stated, records, folder):
        logger.warning(warning)
    return records


def _listed_in(table: Path, inputs: Sequence[Path]) -> list[Record]:
    """All the files below it take part, or a row for another folder's might be taken for an input's."""
    below = [str(path) for path in inputs if path.is_relative_to(table.parent)]
    if not condition_table.names_any(table, below):
        if any(Path(path).suffix.lower() in IMAGE_SUFFIXES for path in below):
            logger.warning("No row of %s names any of these files, so it is not used.", table)
        return []
    records = _files_below(table.parent)
    for warning in condition_table.apply_conditions(table, records):
        logger.warning(warning)
    return records
