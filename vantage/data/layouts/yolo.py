"""YOLO text labels, as Ultralytics, Darknet, Roboflow, CVAT, FiftyOne and Label Studio arrange them."""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from pathlib import Path

from vantage.data.dataset import LOST_LABELS, Dataset, Record, new_record, split_name
from vantage.data.image_paths import Folders, ImageFinder, ImageList
from vantage.data.layouts import cvat, dota, mot, unread, visdrone_video, voc
from vantage.data.layouts.notes import copies_note, left_out
from vantage.data.layouts.yolo_rows import RowReader
from vantage.data.layouts.yolo_settings import Settings, find_sources, read_settings
from vantage.errors import InputError
from vantage.files import read_text
from vantage.media.images import IMAGE_SUFFIXES, UnreadableImageError, find_files, find_images, image_size

_ROW = re.compile(r"\s*[\d.]+([ \t]+[-\d.,eE]+){4}")
_IMAGE_FOLDERS = ("images", "jpegimages")
_UNLABELLED = {"unlabelled", "unlabeled"}  # in these folders, no label file does not mean no objects
_SIDECARS = (".xml", ".json")
_OWN_FOLDER = re.compile(r"([^/]+/)?(images|jpegimages|labels|obj_[^/]+_data)/", re.IGNORECASE)


def read(root: Path) -> Dataset | None:
    notes: list[str] = []
    settings = read_settings(root, notes)
    texts = itertools.chain(root.glob("labels/**/*.txt"), root.glob("*/labels/*.txt"))
    if not settings:
        if any(texts) and not voc.find_annotations(root):
            raise InputError(f"{root} has YOLO labels but no class names. Add a classes.txt with one name a line.")
        return None
    if _lists_only_classes(root, texts):
        return None
    frames = _Frames(root, settings, notes)
    splits: dict[str, Callable[[], list[Record]]] = {split: partial(frames.records, split) for split in frames.sources}
    return Dataset(root, "YOLO", list(settings.classes.values()), list(settings.classes), splits, notes=notes)


def _lists_only_classes(root: Path, texts: Iterable[Path]) -> bool:
    """Other layouts may have a list of classes too. It is theirs if they have labels, and no other file has rows."""
    if any(map(_holds_rows, texts)):
        return False
    theirs = {*dota.find_labels(root), *mot.find_truths(root)}
    if any(_holds_rows(path) for path in root.rglob("*.txt") if path not in theirs):
        return False
    return bool(theirs or voc.find_annotations(root) or cvat.find_annotations(root) or visdrone_video.find_sets(root))


def _holds_rows(path: Path) -> bool:
    return bool(_ROW.match(unread.head(path)))


class _Frames:
    """Pairs images with label files. An image without one holds no objects, so none may be overlooked."""

    def __init__(self, root: Path, settings: Settings, notes: list[str]) -> None:
        self._root, self._settings, self._notes, self._folders = root, settings, notes, Folders()
        self._label_folders: dict[str, list[str]] = {}
        self.sources = find_sources(root, settings, notes)

    def records(self, split: str) -> list[Record]:
        self._refuse_overlooked(split)
        labels = {id_: label for label, id_ in enumerate(self._settings.classes)}
        reader = RowReader(labels, self._settings.keypoint_values)
        records, copies = self._read(split, reader)
        if reader.is_tracked:  # the rows before the first sure sign of that were read without knowing it
            records, copies = self._read(split, reader)
        self._notes += copies_note(copies)
        return records

    def _read(self, split: str, reader: RowReader) -> tuple[list[Record], list[str]]:
        records, copies = [], []
        for image, label in self._labels[split].items():
            record = new_record(image, Path(os.path.relpath(image, self._root)).as_posix())
            if label:
                try:
                    record["width"], record["height"] = size = image_size(image)
                except UnreadableImageError:  # the checks name it, along with the others
                    record[LOST_LABELS] = True
                else:
                    record["annotations"], repeated = reader.read(Path(label), size)
                    copies += repeated
            elif self._spare.get(_stem(image)) and not os.path.exists(image):
                record[LOST_LABELS] = True
            records.append(record)
        return records, copies

    @cached_property
    def _labels(self) -> dict[str, dict[str, str | None]]:
        """Each split's images, each with its label file."""
        lists = {
            (split, place): self._image_list(split, place)
            for split, places in self.sources.items()
            for place in places
            if not place.is_dir()
        }
        finder, labels = ImageFinder(self._root, list(lists.values())), {}
        for split, places in self.sources.items():
            images: list[str] = []
            for place in dict.fromkeys(places):
                images += map(str, find_images(place)) if place.is_dir() else finder.find(lists[split, place])
            labels[split] = {image: self._label(image) for image in images}
            if copies := len(images) - len(labels[split]):
                self._notes.append(f"{split} lists {copies} images again. Each counts once.")
            labels[split] = {one: label for one, label in labels[split].items() if label or not self._is_set_aside(one)}
        return labels

    def _is_set_aside(self, image: str) -> bool:
        return not _UNLABELLED.isdisjoint(os.path.relpath(os.path.dirname(image), self._root).casefold().split(os.sep))

    def _image_list(self, split: str, path: Path) -> ImageList:
        here = os.path.relpath(path.parent, self._root)
        lines = filter(None, map(str.strip, read_text(path).splitlines()))
        names = [os.path.normpath(f"{here}/{line[2:]}") if line[:2] in ("./", ".\\") else line for line in lines]
        return ImageList(path, split, names, [self._root, path.parent], self._root)

    def _label(self, image: str) -> str | None:
        folder, name = os.path.dirname(image), f"{_stem(image)}.txt"
        if folder not in self._label_folders:
            self._label_folders[folder] = [*_label_folders(Path(folder)), folder]
        found = (self._folders.child(place, name) for place in self._label_folders[folder])
        # Letter case may differ, but not where it tells two images apart.
        label = next(filter(None, found), None)
        if label and _stem(label) != _stem(image):
            namesake = self._folders.child(folder, _stem(label) + os.path.splitext(image)[1])
            return label if namesake in (None, image) else None
        return label

    @cached_property
    def _spare(self) -> dict[str, list[Path]]:
        """By stem, the files that may hold labels and that no split reads. Those that should be read get a note."""
        used = {path for pairs in self._labels.values() for pair in pairs.items() for path in pair}
        places = {str(place) for places in self.sources.values() for place in places}
        expected = {place for places in self._label_folders.values() for place in places}
        paths = find_files(self._root, IMAGE_SUFFIXES | unread.SUFFIXES | {".txt"})
        idle = [path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES and str(path) not in used]
        owned = {self._label(str(path)) for path in idle}
        spare: dict[str, list[Path]] = defaultdict(list)
        images, labels = [], []
        for path in paths:
            if (name := str(path)) in used or name in places or path.name == "classes.txt":
                continue
            is_own = _OWN_FOLDER.match(name[len(str(self._root)) + 1 :])
            if path.suffix.lower() in IMAGE_SUFFIXES:
                images += [path] if is_own and not self._is_set_aside(name) else []
            else:
                spare[path.stem] += [] if name in owned else [path]
                if path.suffix.lower() == ".txt" and (is_own or str(path.parent) in expected) and _holds_rows(path):
                    labels.append(path)
        self._notes += left_out("images", "they are in no split", images)
        self._notes += left_out("label files", "their image is missing or in no split", labels)
        return dict(spare)

    def _refuse_overlooked(self, split: str) -> None:
        """Stop if images seem to hold nothing only because their labels are elsewhere, or in another format."""
        pairs, spare, seen = self._labels[split], self._spare, set()
        labelled = {os.path.dirname(image) for image, label in pairs.items() if label}
        read = {os.path.dirname(label) for own in self._labels.values() for label in own.values() if label}
        for image in (image for image, label in pairs.items() if not label and os.path.exists(image)):
            folder, stem = os.path.dirname(image), _stem(image)
            # LabelImg's format can be switched between one image and the next.
            near = (self._folders.child(at, stem + end) for at in self._label_folders[folder] for end in _SIDECARS)
            unread.refuse_known(Path(path) for path in near if path)
            if folder in labelled or stem in seen:
                continue
            seen.add(stem)
            for path in spare.get(stem, ()):
                is_meant = not read or (str(path.parent) not in read and unread.is_among_labels(self._root, path))
                if is_meant and _holds_rows(path):
                    raise InputError(
                        f"The labels of {folder} seem to be in {path.parent}, where YOLO does not look. "
                        "Put them beside their images, or in the same path with `labels` in place of `images`."
                    )
                unread.refuse_known([path] * is_meant)
        if not read:
            unread.refuse_any(self._root)


def _label_folders(images: Path) -> list[str]:
    """The folders that have `labels` where this one has `images`, and maybe `valid` where it has `val`."""
    found = []
    for top in (folder for folder in (images, *images.parents) if folder.name.lower() in _IMAGE_FOLDERS):
        for labels in sorted(top.parent.glob("labels/", case_sensitive=False)):
            parts = images.relative_to(top).parts
            found.append(labels.joinpath(*parts))
            if parts and split_name(parts[0]) and not os.path.isdir(labels / parts[0]):
                alike = (other for other in sorted(labels.glob("*/")) if split_name(other.name) == split_name(parts[0]))
                found += [other.joinpath(*parts[1:]) for other in alike if not (top / other.name).exists()]
    return list(map(str, found))


def _stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]
