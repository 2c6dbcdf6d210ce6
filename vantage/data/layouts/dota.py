"""DOTA: one text file an image, with the four corners of each oriented box."""

import math
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from vantage.data.annotations import Box
from vantage.data.dataset import Dataset, Record, new_record
from vantage.data.layouts.named_boxes import numbered, ordered_classes, without_copies
from vantage.data.layouts.notes import copies_note, images_left_out
from vantage.data.layouts.split_names import held_splits, split_in
from vantage.errors import InputError
from vantage.files import read_text
from vantage.limits import LABEL_BYTES, require_boxes
from vantage.media.images import find_files, find_images

_FOLDER = re.compile(r"labeltxt.*|annfiles", re.IGNORECASE)
_HEADER = re.compile(r"([a-z][a-z _]*):(.*)", re.IGNORECASE)
_CORNERS = 8


def find_labels(root: Path) -> dict[Path, Path]:
    """Each label file, with the folder that holds its `labelTxt` and its images."""
    found = {}
    for path in find_files(root, {".txt"}):
        parts = path.parent.parts[len(root.parts) :]
        depth = next((depth for depth, part in enumerate(parts) if _FOLDER.fullmatch(part)), None)
        if depth is not None and path.name != "classes.txt":
            found[path] = root.joinpath(*parts[:depth])
    return found


def read(root: Path) -> Dataset | None:
    if not (homes := find_labels(root)):
        return None
    copies: list[str] = []
    files = {path: _read_file(path, copies) for path in homes}
    notes = copies_note(copies)
    classes = ordered_classes(root, {box["name"] for _, boxes in files.values() for box in boxes}, notes)
    members: list[tuple[str, Record]] = []
    images, has_splits = _find_images(root, homes), split_in(root, *set(homes.values()))
    for image, path in images.items():
        record = new_record(image, image.relative_to(root).with_suffix("").as_posix(), **files[path][0])
        # The toolkit cuts P0001 into tiles such as P0001__1__0___824, which overlap.
        record["group"] = path.stem.partition("__")[0] if "___" in path.stem else None
        record["annotations"] = numbered(files[path][1], classes)
        subset = homes[path].name if has_splits and homes[path] != root else "default"
        members.append((split_in(root, path.parent) or subset, record))
    notes += images_left_out(root, set(map(str, images)), "they have no label file")
    return Dataset(root, "DOTA", classes, range(len(classes)), held_splits(members), notes=notes)


def _find_images(root: Path, homes: dict[Path, Path]) -> dict[Path, Path]:
    """Each image, with its label file. The published images unpack into several folders."""
    by_stem = defaultdict(list)
    for home in set(homes.values()):
        for image in find_images(home):
            by_stem[home, image.stem.casefold()].append(image)
    owners: dict[Path, Path] = {}
    for path, home in homes.items():
        split, found = split_in(root, path.parent), by_stem[home, path.stem.casefold()]
        found = [image for image in found if split_in(root, image.parent) in (None, split) or not split]
        found = [image for image in found if "images" in image.relative_to(home).parts] or found
        if len(found) > 1:
            raise InputError(f"Cannot tell whether {path} is for {found[0]} or {found[1]}. Move one away.")
        inner = split if split and not split_in(root, home) else ""
        image = found[0] if found else home / "images" / inner / f"{path.stem}.png"
        if owners.setdefault(image, path) != path:
            raise InputError(f"Both {owners[image]} and {path} annotate {image}. Keep one version of the labels.")
    return owners


def _read_file(path: Path, copies: list[str]) -> tuple[dict[str, Any], list[Box]]:
    """The header's conditions, and the named boxes."""
    conditions: dict[str, Any] = {}
    placed = []
    for number, written in enumerate(read_text(path, LABEL_BYTES).replace('"', "").splitlines(), 1):
        line, where = written.strip(",; \t"), f"{path}, line {number}"
        if header := _HEADER.fullmatch(line):
            conditions |= _condition(header[1].strip().casefold(), header[2].strip(), where)
        elif line:
            placed.append((where, _box(line, where)))
    require_boxes(len(placed), path)
    boxes, repeated = without_copies(placed)
    copies += repeated
    return conditions, boxes


def _condition(key: str, value: str, where: str) -> dict[str, Any]:
    if key not in ("imagesource", "gsd") or value.casefold() in ("", "null", "none"):
        return {}
    if key == "gsd" and not math.isfinite(_number(value)):
        raise InputError(f"{where}: gsd must be a number or null, not '{value[:80]}'.")
    return {key: _number(value) if key == "gsd" else value}


def _box(line: str, where: str) -> Box:
    fields = re.split(r"\s*;\s*|,?\s+" if len(re.findall(r"[;\s]", line)) >= _CORNERS else ",", line)
    corners, words = list(map(_number, fields[:_CORNERS])), fields[_CORNERS:]
    # 1 is difficult, and the toolkit gives 2 to an object that a tile cuts through.
    flag = words.pop() if len(words) > 1 and math.isfinite(_number(words[-1])) else "0"
    if not any(words) or not math.isfinite(sum(corners)) or _number(flag) not in (0, 1, 2):
        raise InputError(f"{where}: expected x and y of four corners, a class, and 0 or 1, but found '{line[:80]}'.")
    xs, ys = corners[::2], corners[1::2]
    bbox = [round(value, 3) for value in (min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys))]
    # Two oriented boxes may have one upright box, so the corners tell copies apart.
    return {"name": " ".join(words), "bbox": bbox, "iscrowd": _number(flag) > 0, "corners": corners}


def _number(field: str) -> float:
    """NaN if it is none."""
    try:
        return float(field.replace(",", "."))
    except ValueError:
        return math.nan
