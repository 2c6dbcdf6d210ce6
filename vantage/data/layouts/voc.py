"""Pascal VOC's boxes, as VOC itself, LabelImg, CVAT, FiftyOne, Label Studio and Roboflow arrange them."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from vantage.data.dataset import Dataset, Record, new_record, split_name
from vantage.data.image_paths import Folders, ImageFinder, ImageList, path_parts
from vantage.data.layouts.named_boxes import numbered, ordered_classes
from vantage.data.layouts.notes import copies_note, images_left_out, left_out
from vantage.data.layouts.split_names import by_split, fresh_copies, read_image_sets
from vantage.data.layouts.unread import LABEL_FOLDER, head
from vantage.data.layouts.voc_files import VocFile, read_file
from vantage.errors import InputError, abridge
from vantage.media.images import IMAGE_SUFFIXES, find_files

_IMAGE_FOLDERS = ("JPEGImages", "images", "data", "img")
_OPENING = re.compile(r"<annotation[\s>]")


def find_annotations(root: Path) -> list[Path]:
    """If any XML file is VOC's, then its neighbours that are empty or damaged count too, and will be refused."""
    heads = {path: head(path)[:1000] for path in find_files(root, {".xml"})}
    folders = {path.parent for path, text in heads.items() if _OPENING.search(text)}
    return [
        path
        for path, text in heads.items()
        if _OPENING.search(text) or (path.parent in folders and not re.search(r"<(?!annotation\b)\w+[\s>:]", text))
    ]


def read(root: Path) -> Dataset | None:
    files = {path: read_file(path) for path in find_annotations(root)}
    if not files:
        return None
    notes = copies_note([place for file in files.values() for place in file.copies])
    classes = ordered_classes(root, {box["name"] for file in files.values() for box in file.boxes}, notes)
    frames, folders = {}, Folders()
    for path, image in _find_images(root, files, folders).items():
        record = frames[path] = new_record(image, _image_id(root, path))
        record["annotations"] = numbered(files[path].boxes, classes)
        if size := files[path].size:
            record["width"], record["height"] = size
    members = _listed_splits(root, frames, folders, notes) or _folder_splits(root, frames)
    images = {record["file_name"] for record in frames.values()}
    images |= {record["file_name"] for records in members.values() for record in records}
    notes += images_left_out(root, images, "they have no XML file")
    splits: dict[str, Callable[[], list[Record]]] = {
        split: partial(fresh_copies, own) for split, own in members.items()
    }
    return Dataset(root, "Pascal VOC", classes, range(len(classes)), splits, notes=notes)


def _label_folder(root: Path, path: Path) -> Path | None:
    """The Annotations folder, or one of like name, that holds this file."""
    inner = path.parents[: len(path.parts) - len(root.parts) - 1]
    return next((folder for folder in inner if LABEL_FOLDER.search(folder.name) or folder.name == "xmls"), None)


def _image_id(root: Path, path: Path) -> str:
    """VOC's own: the path within Annotations, less its suffix."""
    top = _label_folder(root, path)
    return (top.parent / path.relative_to(top) if top else path).relative_to(root).with_suffix("").as_posix()


def _image_folders(root: Path, path: Path, folders: Folders) -> list[Path]:
    """Where the image of an XML file may be, the likeliest first."""
    if not (top := _label_folder(root, path)):
        return [path.parent]
    homes = [Path(home) for name in _IMAGE_FOLDERS if (home := folders.child(top.parent, name))]
    return [*(home / path.parent.relative_to(top) for home in homes), path.parent, top.parent]


def _named(places: list[Path], stem: str, stated: str, folders: Folders) -> str | None:
    suffixes = (os.path.splitext(stated)[1] or ".jpg", *sorted(IMAGE_SUFFIXES))
    found = (folders.child(place, stem + suffix) for place in places for suffix in suffixes if suffix != ".xml")
    return next(filter(None, found), None)


def _find_images(root: Path, files: dict[Path, VocFile], folders: Folders) -> dict[Path, str]:
    """An image has its XML file's name. Only failing that does the name inside count: renaming leaves it stale."""
    by_folder = defaultdict(list)
    for path in files:
        by_folder[path.parent].append(path)
    images: dict[Path, str] = {}
    lists = {}
    for folder, paths in by_folder.items():
        places = _image_folders(root, paths[0], folders)
        for path in paths:
            if image := _named(places, path.stem, files[path].image, folders):
                images[path] = image
        if rest := [path for path in paths if path not in images]:
            names = [files[path].image or f"{path.stem}.jpg" for path in rest]
            split = _split_of(root, paths[0]) or "train"
            lists[ImageList(folder, split, names, [*places, root], places[0])] = rest
    owners: dict[str, Path] = {}
    for path, image in images.items():
        if owners.setdefault(image, path) != path:
            raise InputError(f"Both {owners[image]} and {path} annotate {image}. Move one away.")
    finder = ImageFinder(root, list(lists))
    for listed, paths in lists.items():
        for path, name, image in zip(paths, listed.names, finder.find(listed), strict=True):
            is_own = os.path.exists(image) and owners.setdefault(image, path) == path
            suffix = os.path.splitext("/".join(path_parts(name)))[1] or ".jpg"
            images[path] = image if is_own else str(listed.home / (path.stem + suffix))
    return {path: images[path] for path in files}


def _split_of(root: Path, path: Path) -> str | None:
    return next(filter(None, map(split_name, path.parent.relative_to(root).parts)), None)


def _folder_splits(root: Path, frames: dict[Path, Record]) -> dict[str, list[Record]]:
    """Beside a train, val or test folder, any other is a split of its own name."""
    splits = {path: _split_of(root, path) or _split_of(root, _inside(root, one)) for path, one in frames.items()}
    if not any(splits.values()):
        return {"train": list(frames.values())}
    names = {path: (*Path(record["image_id"]).parent.parts, "default") for path, record in frames.items()}
    return by_split(
        (splits[path] or next(name for name in names[path] if name not in _IMAGE_FOLDERS), record)
        for path, record in frames.items()
    )


def _inside(root: Path, record: Record) -> Path:
    return image if (image := Path(record["file_name"])).is_relative_to(root) else root / image.name


def _listed_splits(
    root: Path, frames: dict[Path, Record], folders: Folders, notes: list[str]
) -> dict[str, list[Record]]:
    """By the ImageSets/Main beside each Annotations folder."""
    tops: dict[Path, dict[str, Path]] = defaultdict(dict)
    for path in frames:
        top = _label_folder(root, path)
        tops[top or root / "Annotations"][path.relative_to(top or root).with_suffix("").as_posix()] = path
    members: list[tuple[str, Record]] = []
    for top, paths in tops.items():
        for subset, names in read_image_sets(top.parent, "Main"):
            own = {name: paths.get(name) or paths.get(os.path.splitext(name)[0]) for name in names}
            if not any(own.values()):
                notes.append(f"{subset} is left out, because {top} has no file for any of its images.")
                continue
            members += [(subset, frames[path]) for path in own.values() if path]
            if bare := [name for name, path in own.items() if not path]:
                notes.append(f"{len(bare)} images of {subset} have no XML file, so no objects: {abridge(bare, 3)}.")
                members += [(subset, record) for record in _empty_frames(root, top, bare, folders)]
    if members:
        listed = {id(record) for _, record in members}
        unlisted = [path for path, record in frames.items() if id(record) not in listed]
        notes += left_out("XML files", "no list in ImageSets/Main names them", unlisted)
    return {split: list({one["image_id"]: one for one in own}.values()) for split, own in by_split(members).items()}


def _empty_frames(root: Path, top: Path, names: list[str], folders: Folders) -> Iterator[Record]:
    for name in names:
        path = Path(f"{top.joinpath(*path_parts(name) or '_')}.xml")
        places = _image_folders(root, path, folders)
        image = _named(places, path.stem, "", folders) or places[0] / f"{path.stem}.jpg"
        yield new_record(image, _image_id(root, path))
