"""MOTChallenge: for each sequence, `gt/gt.txt` beside `img1/`, with `seqinfo.ini` or CVAT's `gt/labels.txt`."""

import configparser
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vantage.data.annotations import Annotations
from vantage.data.dataset import Dataset, Record, new_record, split_name
from vantage.data.image_paths import path_parts
from vantage.data.layouts.notes import copies_note, left_out
from vantage.data.layouts.split_names import by_split, split_in
from vantage.data.layouts.tracked_frames import (
    MAX_FRAME,
    frame_numbers,
    frames_with_rows,
    in_name_order,
    numbered_images,
)
from vantage.data.layouts.yolo_settings import listed_names
from vantage.data.rows import count_columns, read_rows, refuse_rows, row_places
from vantage.errors import InputError
from vantage.files import read_text
from vantage.limits import require_pixels
from vantage.media.images import find_images

_COLUMNS = ("frame", "id", "left", "top", "width", "height", "flag", "class")
_FLAG, _CLASS = 6, 7
_DEPTHS = ("", "[!.]*/", "[!.]*/[!.]*/", "[!.]*/[!.]*/[!.]*/")
_PUBLISHED = re.compile(r"(MOT\d\d-\d\d)(-[A-Z]+)?")  # MOT17 has each video three times, once for each detector
_PEDESTRIAN = "pedestrian"
# The benchmark's vehicles, occluders and crowds. Its other unscored classes look like pedestrians, and are ignored.
_BACKGROUND = (3, 4, 5, 6, 9, 10, 11, 13)
_PRAM = 6  # which MOT20 ignores too


@dataclass(frozen=True)
class _Sequence:
    """`rows` has all of _COLUMNS. `names` are those of classes 1, 2 and so on, if a file lists them."""

    folder: Path
    truth: Path
    rows: NDArray[np.float64]
    names: list[str]


def find_truths(root: Path) -> list[Path]:
    return _find(root, "gt/gt.txt")


def read(root: Path) -> Dataset | None:
    notes: list[str] = []
    sequences = [_read_sequence(root, truth, notes) for truth in find_truths(root)]
    if not sequences:
        return None
    bare = {path.parent for path in _find(root, "seqinfo.ini")} - {one.folder for one in sequences}
    notes += left_out("sequences", "they have no gt/gt.txt", bare)
    unnamed = [one for one in sequences if not one.names]
    scored = {int(id_) for one in unnamed for id_ in np.unique(one.rows[one.rows[:, _FLAG] != 0, _CLASS])}
    stand_ins = {id_: f"class_{id_}" for id_ in sorted(scored)} if scored - {1} else {1: _PEDESTRIAN}
    if strangers := [one.truth for one in unnamed if not _PUBLISHED.fullmatch(one.folder.name)]:
        notes.append(
            f"No labels.txt beside {strangers[0]} names the classes, so they are {', '.join(stand_ins.values())}."
        )
    listed = [name for one in sequences for name in one.names]
    classes = list(dict.fromkeys([*listed, *(stand_ins.values() if unnamed else ())]))

    def records(own: list[_Sequence]) -> list[Record]:
        named = ((one, dict(enumerate(one.names, 1)) or stand_ins) for one in own)
        return [record for one, names in named for record in _records(root, one, names, classes, notes)]

    members = by_split((_split_of(root, one.folder), one) for one in sequences)
    splits: dict[str, Callable[[], list[Record]]] = {split: partial(records, own) for split, own in members.items()}
    ids = list(stand_ins) if not listed else range(1, len(classes) + 1)
    return Dataset(root, "MOTChallenge", classes, ids, splits, notes=notes)


def _find(root: Path, name: str) -> list[Path]:
    return sorted(path for depth in _DEPTHS for path in root.glob(depth + name, case_sensitive=False))


def _split_of(root: Path, folder: Path) -> str:
    """A sequence's own name counts only as a whole: `train_station` may be a test."""
    return (folder != root and (split_in(root, folder.parent) or split_name(folder.name))) or "default"


def _read_sequence(root: Path, truth: Path, notes: list[str]) -> _Sequence:
    lists = (truth.with_name("labels.txt"), root / "labels.txt", root / "classes.txt")
    names = next((listed_names(path, notes) for path in lists if path.is_file()), [])
    # MOT15's rows have ten columns, with a place in the world where later ones have the class.
    width = count_columns(truth)
    count = _CLASS if width >= 10 and not names else min(max(width, _FLAG), len(_COLUMNS))
    rows = read_rows(truth, ",".join(_COLUMNS[:count]))
    rows = np.pad(rows, ((0, 0), (0, len(_COLUMNS) - count)), constant_values=1)
    if len(names) < 2:
        rows[rows[:, _CLASS] == -1, _CLASS] = 1
    refuse_rows(truth, (rows[:, [1, _CLASS]] % 1).any(axis=1), "the id and the class must be whole numbers")
    if names:
        is_odd = (rows[:, _CLASS] < 1) | (rows[:, _CLASS] > len(names))
        refuse_rows(truth, is_odd, f"the class must be 1 to {len(names)}, a line of the list of labels")
    return _Sequence(truth.parents[1], truth, rows, names)


def _records(
    root: Path, sequence: _Sequence, names: dict[int, str], classes: Sequence[str], notes: list[str]
) -> list[Record]:
    folder, truth, rows = sequence.folder, sequence.truth, sequence.rows
    labels = np.full(len(rows), -1)
    for id_, name in names.items():
        labels[rows[:, _CLASS] == id_] = classes.index(name)
    is_kept = np.zeros(len(rows), bool)
    is_kept[np.unique(rows, axis=0, return_index=True)[1]] = True
    notes += copies_note(row_places(truth, ~is_kept))
    if not sequence.names and _PEDESTRIAN in names.values():
        background = set(_BACKGROUND) - ({_PRAM} if folder.name.startswith("MOT20") else set())
        is_kept &= ~np.isin(rows[:, _CLASS], list(background))
        labels[:] = classes.index(_PEDESTRIAN)

    info = _Info.read(folder)
    images = _images(sequence, info, notes)
    numbers = frame_numbers(truth, rows[:, 0], first=0 if 0 in images else 1)
    if info.length and 0 not in images:
        refuse_rows(truth, numbers > info.length, f"the frame is past the {info.length} that seqinfo.ini states")
    published = _PUBLISHED.fullmatch(folder.name)
    path = folder.relative_to(root).as_posix() if folder != root else folder.name
    records = []
    for frame, own in frames_with_rows(truth, numbers, images, info.length):
        image = images.get(frame, info.images / f"{frame:06}{info.suffix}")
        record, own = new_record(image, f"{path}/{frame}", published[1] if published else path), own[is_kept[own]]
        record["ignore_regions"] = rows[own[labels[own] < 0], 2:6].tolist()
        own = own[labels[own] >= 0]
        tracks = [int(id_) if id_ >= 0 else None for id_ in rows[own, 1].tolist()]  # CVAT gives -1 to a lone box
        record["annotations"] = Annotations.from_columns(rows[own, 2:6], labels[own], rows[own, _FLAG] == 0, tracks)
        records.append(record | info.size)
    return records


@dataclass(frozen=True)
class _Info:
    """seqinfo.ini. Where it does not state them, `length` is 0 and `size` is empty."""

    images: Path
    suffix: str
    length: int
    size: dict[str, int]

    @classmethod
    def read(cls, folder: Path) -> _Info:
        parser = configparser.ConfigParser(interpolation=None, strict=False, allow_unnamed_section=True)
        path = next(folder.glob("seqinfo.ini", case_sensitive=False), None)
        try:
            parser.read_string(read_text(path) if path else "")
        except configparser.ParsingError as error:
            raise InputError(f"{path}, line {error.errors[0][0]}: expected a name, = and a value.") from None
        values = {key: value for section in parser.sections() for key, value in parser.items(section)}

        def whole(key: str) -> int:
            value = values.get(key.lower()) or "0"
            if not (value.isdecimal() and len(value) <= len(str(MAX_FRAME))):
                raise InputError(f"{path}: {key} must be a whole number up to {MAX_FRAME}, not '{value[:80]}'.")
            return int(value)

        require_pixels(width := whole("imWidth"), height := whole("imHeight"), path)
        images = folder.joinpath(*path_parts(values.get("imdir") or "img1"))
        size = {"width": width, "height": height} if width and height else {}
        return cls(images, values.get("imext") or ".jpg", whole("seqLength"), size)


def _images(sequence: _Sequence, info: _Info, notes: list[str]) -> dict[int, Path]:
    """By frame. CVAT keeps the images' names, and numbers the frames by them only if they are numbers."""
    frames = sequence.rows[:, 0]
    if (images := numbered_images(info.images)) is None:
        ordered = in_name_order(list(map(str, find_images(info.images))), sequence.truth, notes)
        cause = f"{info.images} has only {len(ordered)} images, and their names are not frame numbers"
        refuse_rows(sequence.truth, frames > len(ordered), cause)
        return dict(enumerate(map(Path, ordered), 1))
    is_cvats = sequence.truth.with_name("labels.txt").is_file() and not info.length
    if 0 in images and 0 not in frames and not is_cvats:
        notes.append(f"{sequence.truth} has no frame 0, so its frame 1 is taken to be {images[0].name}.")
        return {number + 1: path for number, path in images.items()}
    return images
