"""Boxes whose files give their classes by name: as Detectron2's, with `name` in place of `category_id`."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from vantage.data.annotations import Annotations, Box
from vantage.data.layouts.yolo_settings import read_settings
from vantage.errors import abridge
from vantage.masks.class_lists import labelmap_names


def without_copies[T](placed: Iterable[tuple[T, Box]]) -> tuple[list[Box], list[T]]:
    """One image's boxes, and the places of those that only repeat another."""
    boxes: dict[str, Box] = {}
    copies = [place for place, box in placed if boxes.setdefault(repr(box), box) is not box]
    return list(boxes.values()), copies


def numbered(boxes: Iterable[Box], classes: Sequence[str]) -> Annotations:
    return Annotations.from_dicts(box | {"category_id": classes.index(box["name"])} for box in boxes)


def ordered_classes(root: Path, used: set[str], notes: list[str]) -> list[str]:
    """In the order of the dataset's list, if it has one."""
    if not (listed := [name for name in labelmap_names(root) if name in used or name != "background"]):
        listed = list(settings.classes.values()) if (settings := read_settings(root, [])) else []
    if (unlisted := sorted(used - set(listed))) and listed:
        notes.append(f"The list of classes lacks {abridge(unlisted)}, which objects are named. They are added.")
    return list(dict.fromkeys(listed + unlisted))
