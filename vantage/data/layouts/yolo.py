"""YOLO text labels, as Ultralytics, Roboflow, CVAT and Label Studio arrange them."""

import math
import os
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from vantage.data.annotations import Annotations
from vantage.data.dataset import LOST_LABELS, Dataset, Record, new_record, split_name
from vantage.errors import InputError, abridge
from vantage.files import read_text, read_yaml
from vantage.limits import LABEL_BYTES, require_boxes
from vantage.media.images import UnreadableImageError, find_images, image_size

_NAME_LISTS = ("obj.names", "classes.txt", "labels/classes.txt")
_OVERSHOOT = 0.5  # boxes may leave the frame a little; further out they are pixels, not shares


def read(root: Path) -> Dataset | None:
    settings = next(
        (
            (path, values)
            for path in sorted([*root.glob("[!.]*.yaml"), *root.glob("[!.]*.yml")], key=lambda p: p.stem != "data")
            if "names" in (values := read_yaml(path))
        ),
        None,
    )
    notes: list[str] = []
    if settings:
        classes, sources = _classes(*settings), _listed_sources(root, *settings, notes)
    elif names := next((root / name for name in _NAME_LISTS if (root / name).is_file()), None):
        classes, sources = [line.strip() for line in read_text(names).splitlines() if line.strip()], {}
    elif any(root.glob("labels/**/*.txt")) or any(root.glob("*/labels/*.txt")):
        raise InputError(f"{root} has YOLO labels but no class names. Add a classes.txt with one name a line.")
    else:
        return None
    splits: dict[str, Callable[[], list[Record]]] = {
        split: partial(_records, root, places, len(classes), notes)
        for split, places in (sources or _found_sources(root, notes)).items()
    }
    return Dataset(root, "YOLO", classes, range(len(classes)), splits, notes=notes)


def _classes(path: Path, settings: dict[Any, Any]) -> list[str]:
    names = settings["names"]
    if isinstance(names, dict):
        by_number = {str(number): name for number, name in names.items()}
        names = [by_number.get(str(number)) for number in range(len(names))]
    if not isinstance(names, list) or not names or None in names:
        raise InputError(f"{path}: `names` must list the classes, numbered from 0.")
    return [str(name) for name in names]


def _listed_sources(root: Path, path: Path, settings: dict[Any, Any], notes: list[str]) -> dict[str, list[Path]]:
    """Each split's folders and list files. Exports list splits that they do not hold."""
    sources: dict[str, list[Path]] = {}
    for key, value in settings.items():
        if (split := split_name(str(key))) and value:
            names = [str(name) for name in (value if isinstance(value, list) else [value])]
            places = [place for name in names if (place := _locate(root, name, str(settings.get("path") or "")))]
            if 0 < len(places) < len(names) or (split == "train" and not places):
                raise InputError(f"{path}: cannot find {key}: {value}.")
            if places:
                sources[split] = places
            else:
                notes.append(f"{path}: {key} is left out, because {value} is not there.")
    return sources


def _found_sources(root: Path, notes: list[str]) -> dict[str, list[Path]]:
    candidates = [*root.glob("*/"), *root.glob("images/*/"), *root.glob("obj_*_data/"), *root.glob("*.txt")]
    named = {place: split_name(place.stem.removeprefix("obj_").removesuffix("_data")) for place in candidates}
    sources = {split: [place] for place, split in named.items() if split}
    if sources and (others := [place for place in root.glob("images/*/") if not named[place]]):
        notes.append(f"These folders are in no split, and are left out: {abridge(others)}.")
    return sources or {"train": [root]}


def _locate(root: Path, name: str, base: str = "") -> Path | None:
    """Paths were written on other machines and for other working folders: take the longest ending found here."""
    parts = Path(name.replace("\\", "/")).parts
    endings = (root.joinpath(*parts[start:]) for start in range(len(parts)) if not {"..", "/"} & set(parts[start:]))
    return next((path for path in (*endings, root / base / name) if path.exists()), None)


def _records(root: Path, places: list[Path], class_count: int, notes: list[str]) -> list[Record]:
    images, unused = [], set()
    for place in places:
        if place.is_dir():
            images += find_images(place)
            folders = [*_label_folders(place), *place.glob("labels/", case_sensitive=False)]
            unused |= {path for folder in folders for path in folder.rglob("[!.]*.txt") if path.name != "classes.txt"}
        else:
            names = filter(None, map(str.strip, read_text(place).splitlines()))
            images += [_locate(root, name) or root / name for name in names]
    label_folders = cache(_label_folders)
    records = []
    for image in images:
        record = new_record(image, Path(os.path.relpath(image, root)).as_posix())
        labels = (folder / f"{image.stem}.txt" for folder in (*label_folders(image.parent), image.parent))
        if label := next((path for path in labels if path.is_file()), None):  # an image without one holds no objects
            unused.discard(label)
            try:
                record["width"], record["height"] = size = image_size(image)
            except UnreadableImageError:  # the checks name it, along with the others
                record[LOST_LABELS] = True
            else:
                record["annotations"] = _read_boxes(label, size, class_count)
        records.append(record)
    if unused:
        notes.append(
            f"{len(unused)} label files are left out, because their image is missing: {abridge(sorted(unused), 3)}."
        )
    return records


def _label_folders(images: Path) -> list[Path]:
    """The folders that have `labels` where this one has `images`."""
    return [
        labels / images.relative_to(folder)
        for folder in (images, *images.parents)
        if folder.name.lower() == "images"
        for labels in folder.parent.glob("labels/", case_sensitive=False)
    ]


def _read_boxes(path: Path, size: tuple[int, int], class_count: int) -> Annotations:
    """A row is a class and then a centre and a size, or the corners of a polygon, as shares of the frame."""
    boxes, labels = [], []
    for number, line in enumerate(read_text(path, LABEL_BYTES).splitlines(), 1):
        if not line.strip():
            continue
        try:
            label, *values = map(float, line.replace(",", ".").split())  # some locales write decimal commas
        except ValueError:
            label, values = math.nan, []
        if len(values) in (4, 5):  # a fifth is a confidence or a track's number
            values = values[:4]
            x, y, width, height = values
            xs, ys = [x - width / 2, x + width / 2], [y - height / 2, y + height / 2]
        elif len(values) >= 6 and len(values) % 2 == 0:
            xs, ys = ([min(values[axis::2]), max(values[axis::2])] for axis in (0, 1))
        else:
            raise InputError(f"{path}, line {number}: expected class, x, y, width, height, but found '{line[:80]}'.")
        if label not in range(class_count):
            raise InputError(f"{path}, line {number}: class {label:g} is not among the {class_count} named, from 0.")
        if not all(-_OVERSHOOT <= value <= 1 + _OVERSHOOT for value in values):
            raise InputError(f"{path}, line {number}: coordinates must be shares of the frame, from 0 to 1.")
        box = xs[0] * size[0], ys[0] * size[1], (xs[1] - xs[0]) * size[0], (ys[1] - ys[0]) * size[1]
        boxes.append([round(value, 3) for value in box])
        labels.append(label)
        require_boxes(len(boxes), path)
    return Annotations.from_columns(boxes, labels)
