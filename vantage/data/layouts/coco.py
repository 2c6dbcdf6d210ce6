"""COCO JSON, in the folder arrangements of COCO itself, CVAT, Label Studio and Roboflow."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from vantage.data.dataset import Dataset, Record, add_box, new_record, split_name
from vantage.errors import InputError, abridge
from vantage.files import read_json

type Document = dict[str, Any]


def read(root: Path) -> Dataset | None:
    notes: list[str] = []
    documents = _find_documents(root, notes)
    if not documents:
        return None
    categories: dict[str, int] = {}
    numberings = []
    for path, document in documents.values():
        with understanding(path):
            numberings.append(_categories(document))
        categories = numberings[-1] | categories
    classes = sorted(categories, key=categories.__getitem__)
    splits: dict[str, Callable[[], list[Record]]] = {
        split: partial(to_records, path, document, _image_folder(root, path, split, document), classes)
        for split, (path, document) in documents.items()
    }
    ids = [categories[name] for name in classes]
    ids = ids if len(set(ids)) == len(ids) else list(range(len(ids)))
    if any(own.items() - dict(zip(classes, ids, strict=True)).items() for own in numberings):
        listed = abridge((f"{id_} {name}" for id_, name in zip(ids, classes, strict=True)), 20)
        notes.append(f"The splits number their categories differently. They are matched by name; results use {listed}.")
    return Dataset(root, "COCO", classes, ids, splits, notes=notes)


def _find_documents(root: Path, notes: list[str]) -> dict[str, tuple[Path, Document]]:
    """Each split's annotation file. A lone file that names no split is `train`."""
    named: dict[str, tuple[Path, Document]] = {}
    unnamed = []
    for path in sorted([*root.glob("[!.]*.json"), *root.glob("[!.]*/[!.]*.json")]):
        words = re.split(r"[\W_]+", f"{path.stem} {path.parent.relative_to(root)}")
        split = next(filter(None, map(split_name, words)), None)
        if path.name.startswith(("captions_", "person_keypoints_", "stuff_", "panoptic_", "image_info_")):
            continue
        if split is None:
            unnamed.append(path)
        elif document := _read_document(path):
            if split in named:
                raise InputError(f"Both {named[split][0]} and {path} annotate '{split}'. Move one away.")
            named[split] = path, document
    if "train" in named:
        if others := [path for path in unnamed if path.name.startswith("instances_") or ".coco" in path.name]:
            notes.append(f"These files name no split, and are left out: {abridge(others)}.")
    else:
        found = [(path, document) for path in unnamed if (document := _read_document(path))]
        if len(found) > 1:
            raise InputError(
                f"Cannot tell the splits of {found[0][0]} and {found[1][0]}. Name them train, val or test."
            )
        named |= {"train": found[0]} if found else {}
    return named


def to_records(
    path: Path, document: Document, folder: Path, classes: list[str], ignored: str | None = None
) -> list[Record]:
    """Convert one file. Boxes of the category named `ignored` become ignore regions."""
    with understanding(path):
        names = {category["id"]: str(category["name"]) for category in document["categories"]}
        records: dict[Any, Record] = {}
        for image in document["images"]:
            if image["id"] in records:
                raise InputError(f"{path}: two images have the id {image['id']}.")
            record = records[image["id"]] = new_record(folder / _relative_name(image), image["id"])
            if image.get("width") and image.get("height"):
                record.update(width=int(image["width"]), height=int(image["height"]))
        labels = {name: index for index, name in enumerate(classes)}
        for index, entry in enumerate(document.get("annotations", ())):
            where = f"{path}: annotation {entry.get('id', index)}"
            for key, known in (("image_id", records), ("category_id", names)):
                if entry[key] not in known:
                    raise InputError(f"{where} has {key} {entry[key]!r}, which the file does not list.")
            box = [float(value) for value in entry["bbox"]]
            if len(box) != 4 or not all(map(math.isfinite, box)):
                raise InputError(f"{where} has bbox {entry['bbox']}; expected [left, top, width, height].")
            attributes = entry["attributes"] if isinstance(entry.get("attributes"), dict) else {}
            if attributes.get("rotation"):
                box = _around_rotated(box, math.radians(attributes["rotation"]))
            record, name = records[entry["image_id"]], names[entry["category_id"]]
            if name == ignored:
                record["ignore_regions"].append(box)
            else:
                track = entry.get("track_id", attributes.get("track_id"))
                add_box(record, box, labels[name], bool(int(entry.get("iscrowd") or 0)), track)
        return list(records.values())


@contextmanager
def understanding(path: Path) -> Iterator[None]:
    """Report JSON of the wrong shape as bad input."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"{path}: an entry lacks the key {error}.") from None
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"{path}: not COCO annotations: {error}") from None


def _around_rotated(box: list[float], angle: float) -> list[float]:
    """CVAT stores a rotated box upright, with its angle beside it."""
    left, top, width, height = box
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    wide, high = width * cos + height * sin, width * sin + height * cos
    return [round(value, 3) for value in (left + (width - wide) / 2, top + (height - high) / 2, wide, high)]


def _read_document(path: Path) -> Document | None:
    document = read_json(path)
    return document if isinstance(document, dict) and {"images", "categories"} <= document.keys() else None


def _categories(document: Document) -> dict[str, int]:
    """Ids by name, less the empty parent category that Roboflow adds."""
    used = {entry["category_id"] for entry in document.get("annotations", ())}
    parents = {c.get("supercategory") for c in document["categories"] if c.get("supercategory") != "none"}
    return {
        str(c["name"]): int(c["id"])
        for c in document["categories"]
        if c["id"] in used or not (c["name"] in parents and c.get("supercategory") == "none")
    }


def _relative_name(image: dict[str, Any]) -> str:
    name: str = image["file_name"].replace("\\", "/")
    # Label Studio writes paths on its own server, and exports the images beside the file.
    return name.rpartition("/")[2] if re.match(r"/|\.\./|\w+:|images/\d+/[0-9a-f]{8}-", name) else name


def _image_folder(root: Path, path: Path, split: str, document: Document) -> Path:
    """The folder that the file's names are relative to: the likeliest one that holds any of them."""
    subset = path.stem.removeprefix("instances_")
    folders = [base / name for name in (subset, split) for base in (root / "images", root)]
    folders += [root / split / "images", path.parent, path.parent / "images", root, root / "images"]
    with understanding(path):
        names = [_relative_name(image) for image in document["images"][:20]]
    return next((folder for folder in folders if any((folder / name).is_file() for name in names)), root / split)
