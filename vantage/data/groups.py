"""Which flight, sequence or date each frame belongs to."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from vantage.data.dataset import Record
from vantage.data.names import original_stem, source_image
from vantage.errors import InputError
from vantage.telemetry.conditions import column_key


def group_names(records: Sequence[Record], by: str, root: Path) -> list[str | None]:
    """Each frame's group, or None.

    Args:
        by: `group`, a column of conditions.csv, `folder`, `file` (each image alone), or a regular
            expression whose first parentheses pick the group out of the file's name.
    """
    paths = [Path(record["file_name"]) for record in records]
    if by == "group":
        return [record["group"] for record in records]
    if by == "folder":
        return [Path(os.path.relpath(path.parent, root)).as_posix() for path in paths]
    if by == "file":
        return [source_image(os.path.relpath(path, root)) for path in paths]
    column = column_key(by)
    if any(column in record["conditions"] for record in records):
        values = (record["conditions"].get(column) for record in records)
        return [None if value is None else str(value).casefold() for value in values]
    try:
        pattern = re.compile(by)
    except re.error as error:
        raise InputError(f"The group pattern '{by}' is not a regular expression: {error}.") from None
    if not pattern.groups:
        raise InputError(
            f"Cannot group by '{by}': it is not a column, `folder`, `file`, or a pattern with (parentheses)."
        )
    names = [(match := pattern.search(original_stem(path.name) + path.suffix)) and match[1] for path in paths]
    if paths and not any(names):
        raise InputError(f"The group pattern '{by}' matches no file name, such as {paths[0].name}.")
    return [name or None for name in names]


def fill_from_folders(records: Sequence[Record]) -> None:
    """Where one split's frames lie in several folders, each folder is the group of those that have none."""
    folders = {os.path.dirname(record["file_name"]) for record in records}
    if len(folders) > 1:
        shared = os.path.commonpath(folders)
        for record in records:
            record["group"] = record["group"] or os.path.relpath(os.path.dirname(record["file_name"]), shared)
