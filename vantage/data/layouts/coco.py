"""COCO JSON, in the folder arrangements of COCO itself, CVAT, FiftyOne, Label Studio and Roboflow."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from vantage.data.annotations import Annotations, rows_by_frame
from vantage.data.dataset import FIELDS, Dataset, Record, new_record, split_name
from vantage.data.image_paths import ImageFinder, ImageList
from vantage.data.layouts.coco_entries import Document, Entries, id_key, read_document
from vantage.data.layouts.notes import copies_note, left_out
from vantage.data.layouts.unread import head
from vantage.errors import InputError, abridge
from vantage.limits import require_boxes, require_pixels

_OTHER_TASKS = ("captions_", "person_keypoints_", "stuff_", "panoptic_", "image_info_")
_COCO_KEY = re.compile(r'"(images|annotations|categories)"\s*:\s*\[')

type _Found = tuple[Path, Document]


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
    lists = {split: _image_list(root, split, *found) for split, found in documents.items()}
    finder = ImageFinder(root, list(lists.values()))

    def records(split: str) -> list[Record]:
        path, document = documents[split]
        return _convert(path, document, finder.find(lists[split]), classes, notes=notes)

    splits: dict[str, Callable[[], list[Record]]] = {split: partial(records, split) for split in documents}
    ids = [categories[name] for name in classes]
    ids = ids if len(set(ids)) == len(ids) else list(range(len(ids)))
    if any(own.items() - dict(zip(classes, ids, strict=True)).items() for own in numberings):
        listed = abridge((f"{id_} {name}" for id_, name in zip(ids, classes, strict=True)), 20)
        notes.append(f"The splits number their categories differently. They are matched by name; results use {listed}.")
    return Dataset(root, "COCO", classes, ids, splits, notes=notes)


def _find_documents(root: Path, notes: list[str]) -> dict[str, _Found]:
    """Each split's annotation file. A lone file that names no split is `train`."""
    paths: dict[str | None, list[Path]] = defaultdict(list)
    for path in sorted([*root.glob("[!.]*.json"), *root.glob("[!.]*/[!.]*.json")]):
        if not path.name.startswith(_OTHER_TASKS):
            words = re.split(r"[\W_]+", f"{path.stem} {path.parent.relative_to(root)}")
            paths[next(filter(None, map(split_name, words)), None)].append(path)
    unnamed = paths.pop(None, [])
    named: dict[str, _Found] = {}

    def add(split: str, found: _Found) -> None:
        if named.setdefault(split, found) is not found:
            raise InputError(f"Both {named[split][0]} and {found[0]} annotate '{split}'. Move one away.")

    for split, own in paths.items():
        documents = _read_documents(own)
        are_subsets = len(documents) > 1 and all(_subset(root, path) for path, _ in documents)
        for found in documents:
            subset = _subset(root, found[0])
            is_plain = subset.isalpha() and split_name(subset)  # CVAT's `Test day` and `Test night` keep their names
            add(subset if are_subsets and not is_plain else str(split), found)
    subsets = [path for path in unnamed if _subset(root, path)]
    if "train" in named:
        documents = _read_documents(subsets)
        others = [path for path in unnamed if path not in subsets and _COCO_KEY.search(head(path))]
        notes += left_out("COCO files", "their names hold no split", others)
    else:
        documents = _read_documents(unnamed)
        if len(documents) > 1 and not all(path in subsets for path, _ in documents):
            raise InputError(
                f"Cannot tell the splits of {documents[0][0]} and {documents[1][0]}. Name them train, val or test."
            )
    for found in documents:
        subset = _subset(root, found[0])
        is_train = "train" not in named and (len(documents) == 1 or subset == "default")
        if is_train and named and subset not in ("", "default"):
            notes.append(f"{found[0]} is read as train, because no other file is.")
        add("train" if is_train else subset, found)
    return named


def _subset(root: Path, path: Path) -> str:
    """The name of the subset that a tool exported to this file: CVAT's, or the folder of Roboflow's or FiftyOne's."""
    if path.name.startswith("instances_"):
        return path.stem.removeprefix("instances_")
    return path.parent.name if path.parent != root and path.name in ("_annotations.coco.json", "labels.json") else ""


def to_records(
    path: Path, document: Document, folder: Path, classes: list[str], ignored: str | None = None
) -> list[Record]:
    """Convert a benchmark's file, box for box. Boxes of the category named `ignored` become ignore regions."""
    with understanding(path):
        images = [str(folder / image["file_name"].replace("\\", "/")) for image in document["images"]]
    return _convert(path, document, images, classes, ignored)


def _convert(
    path: Path,
    document: Document,
    images: list[str],
    classes: list[str],
    ignored: str | None = None,
    notes: list[str] | None = None,
) -> list[Record]:
    """With `notes` to name them in, copies of a box are left out."""
    with understanding(path):
        names = {id_key(category["id"]): str(category["name"]) for category in document["categories"]}
        records: dict[str, Record] = {}
        for image, file in zip(document["images"], images, strict=True):
            if type(image["id"]) not in (int, float, str):
                raise ValueError(f"an image's id must be a number or a name, not {image['id']!r}.")
            if id_key(image["id"]) in records:
                raise InputError(f"{path}: two images have the id {image['id']}.")
            record = records[id_key(image["id"])] = new_record(file, image["id"]) | {FIELDS: (path, image)}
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
    is_copy = np.zeros(len(frames), bool)
    if notes is not None:
        is_copy = entries.copies()
        copies = np.flatnonzero(is_copy).tolist()
        notes += copies_note([f"{path}, {entries.name(index)} of {images[frames[index]]}" for index in copies])
    for record, own in zip(records.values(), rows_by_frame(frames, len(records)), strict=True):
        require_boxes(len(own), f"{path}, image {record['image_id']}")
        own = own[~is_copy[own]]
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


def _read_documents(paths: list[Path]) -> list[_Found]:
    """Those of the files that are COCO's."""
    found = []
    for path in paths:
        document = read_document(path)
        if {"images", "annotations"} <= document.keys() and "categories" not in document:
            raise InputError(f"{path} has images and annotations, but no `categories` to name the classes.")
        if {"images", "categories"} <= document.keys():
            found.append((path, document))
    return found


def _categories(document: Document) -> dict[str, int]:
    """Ids by name, less the empty parent category that Roboflow adds."""
    used = document.get("annotations", Entries()).used("category_id")
    parents = {c.get("supercategory") for c in document["categories"] if c.get("supercategory") != "none"}
    if odd := [c["id"] for c in document["categories"] if not re.fullmatch(r"-?\d+(\.0)?", str(c["id"]))]:
        raise ValueError(f"a category's id must be a whole number, not {odd[0]!r}.")
    return {
        str(c["name"]): int(c["id"])
        for c in document["categories"]
        if id_key(c["id"]) in used or not (c["name"] in parents and c.get("supercategory") == "none")
    }


def _image_list(root: Path, split: str, path: Path, document: Document) -> ImageList:
    subset = path.stem.removeprefix("instances_")
    folders = [base / name for name in (subset, split) for base in (root / "images", root)]
    folders += [root / split / "images", path.parent, path.parent / "images", path.parent / "data"]
    with understanding(path):
        names = [image["file_name"].replace("\\", "/") for image in document["images"]]
    return ImageList(path, split, names, [*folders, root, root / "images", root / "data"], root / split)
