"""COCO JSON, in the folder arrangements of COCO itself, CVAT, Label Studio and Roboflow."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from vantage.data.annotations import Annotations, rows_by_frame
from vantage.data.dataset import Dataset, Record, new_record, split_name
from vantage.data.layouts.coco_entries import Document, Entries, read_document
from vantage.errors import InputError, abridge
from vantage.limits import require_boxes, require_pixels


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
        if len(set(numberings[-1].values())) < len(numberings[-1]):
            raise InputError(f"{path}: two categories have the same id.")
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
                require_pixels(record["width"], record["height"], f"{path}, image {image['id']}")
        entries: Entries = document.get("annotations", Entries())
        entries.require_well_formed(path)
        frames = entries.look_up("image_id", {id_: frame for frame, id_ in enumerate(records)}, path)
        by_name = {name: label for label, name in enumerate([*classes, ignored])}
        used = entries.used("category_id")
        labels = entries.look_up("category_id", {id_: by_name[names[id_]] for id_ in names.keys() & used}, path)
    values, has_tracks = entries.values, entries.rows["track_id"].any()
    for record, own in zip(records.values(), rows_by_frame(frames, len(records)), strict=True):
        require_boxes(len(own), f"{path}, image {record['image_id']}")
        is_region = labels[own] == len(classes)
        record["ignore_regions"] = entries.rows[own[is_region]]["bbox"].tolist()
        rows = entries.rows[own := own[~is_region]]
        tracks = [values[place] for place in rows["track_id"].tolist()] if has_tracks else ()
        record["annotations"] = Annotations.from_columns(rows["bbox"], labels[own], rows["iscrowd"], tracks)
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


def _read_document(path: Path) -> Document | None:
    document = read_document(path)
    if {"images", "annotations"} <= document.keys() and "categories" not in document:
        raise InputError(f"{path} has images and annotations, but no `categories` to name the classes.")
    return document if {"images", "categories"} <= document.keys() else None


def _categories(document: Document) -> dict[str, int]:
    """Ids by name, less the empty parent category that Roboflow adds."""
    used = document.get("annotations", Entries()).used("category_id")
    parents = {c.get("supercategory") for c in document["categories"] if c.get("supercategory") != "none"}
    if odd := [c["id"] for c in document["categories"] if not re.fullmatch(r"-?\d+(\.0)?", str(c["id"]))]:
        raise ValueError(f"a category's id must be a whole number, not {odd[0]!r}.")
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
