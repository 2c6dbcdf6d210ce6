"""A YOLO dataset's classes and splits: from Ultralytics' YAML file, Darknet's obj.data, or its folders' names."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vantage.data.dataset import split_name
from vantage.data.image_paths import Folders, Parts, path_parts
from vantage.data.layouts.split_names import by_split
from vantage.data.layouts.unread import head
from vantage.errors import InputError
from vantage.files import read_json, read_text, read_yaml
from vantage.media.images import IMAGE_SUFFIXES

_NAME_LISTS = ("obj.names", "classes.txt", "labels/classes.txt", "[!.]*.names")
_INNER_NAME_LISTS = ("*/_darknet.labels", "*/classes.txt", "labels/*/classes.txt", "images/*/classes.txt")
_NO_SUBSETS = ("path", "names", "classes", "labels", "images", "annotations", "masks", "backup", "results", "license")
_MAX_CLASSES = 100_000

type Sources = dict[str, list[Path]]


@dataclass(frozen=True)
class Settings:
    """
    Attributes:
        path, values: the file that lists the splits, and its keys; if there is none, the list of names.
        classes: the names, by the number that stands for each in a row.
        keypoint_values: see `RowReader`.
    """

    path: Path
    classes: dict[int, str]
    values: dict[Any, Any] = field(default_factory=dict)
    keypoint_values: int | None = None


def read_settings(root: Path, notes: list[str]) -> Settings | None:
    """None if nothing names the classes."""
    paths = sorted([*root.glob("[!.]*.yaml"), *root.glob("[!.]*.yml")], key=lambda path: (path.stem != "data", path))
    counted = None
    for path in paths:
        if "names" in (values := read_yaml(path)):
            return _from_yaml(path, values, _yaml_names(path, values["names"]))
        if "nc" in values and any(split_name(str(key)) for key in values):
            counted = counted or (path, values)
    darknet = next(filter(None, map(_read_darknet, sorted(root.glob("[!.]*.data")))), None)
    stated = _locate(root, darknet[1]["names"], "", []) if darknet else None
    listing = stated or _find_names(root)
    names = listed_names(listing, notes) if listing else []
    if counted:
        count = counted[1]["nc"] if counted[1]["nc"] in range(_MAX_CLASSES) else 0
        return _from_yaml(*counted, names or [f"class_{number}" for number in range(int(count))])
    if darknet and listing:
        _require_count(*darknet, "classes", names)
        return Settings(darknet[0], dict(enumerate(names)), darknet[1])
    return Settings(listing, _numbered(root, names)) if listing else None


def find_sources(root: Path, settings: Settings, notes: list[str]) -> Sources:
    """Each split's folders and list files."""
    listed = _listed_sources(root, settings, notes)
    if not listed:
        return _found_sources(root) or {"train": [root]}
    if settings.path.suffix == ".data" and "test" not in listed:  # Darknet has no key for it
        test = _found_sources(root).get("test")
        if test and test not in listed.values():
            listed["test"] = test
    return listed


def _from_yaml(path: Path, values: dict[Any, Any], names: list[str]) -> Settings:
    _require_count(path, values, "nc", names)
    match values.get("kpt_shape"):
        case None:
            keypoint_values = 0
        case [int(points), (2 | 3) as numbers] if points >= 0:
            keypoint_values = points * int(numbers)
        case _:
            raise InputError(f"{path}: `kpt_shape` must be the number of keypoints and then 2 or 3, such as [17, 3].")
    return Settings(path, dict(enumerate(names)), values, keypoint_values)


def _yaml_names(path: Path, names: Any) -> list[str]:
    if isinstance(names, dict):
        by_number = {str(number): name for number, name in names.items()}
        names = [by_number.get(str(number)) for number in range(len(names))]
    if not isinstance(names, list) or not names or None in names:
        raise InputError(f"{path}: `names` must list the classes, numbered from 0.")
    return [str(name) for name in names]


def _require_count(path: Path, values: dict[Any, Any], key: str, names: list[str]) -> None:
    """A lost name would shift every class after it."""
    if values.get(key) not in (None, len(names), str(len(names))):
        raise InputError(f"{path}: `{key}` is {values[key]}, but {len(names)} classes are named. Make them agree.")


def _read_darknet(path: Path) -> tuple[Path, dict[str, str]] | None:
    pairs = (line.partition("=") for line in head(path).splitlines() if not line.lstrip().startswith(("#", ";")))
    values = {key.strip(): value.partition(" #")[0].strip() for key, _, value in pairs}
    return (path, values) if values.get("names") else None


def _find_names(root: Path) -> Path | None:
    if found := next((path for name in _NAME_LISTS for path in sorted(root.glob(name)) if path.is_file()), None):
        return found
    # LabelImg and Roboflow put a list in each folder of labels.
    inner = [path for name in _INNER_NAME_LISTS for path in sorted(root.glob(name))]
    inner = [path for path in inner if any(other != path for other in path.parent.glob("*.txt"))]
    if other := next((path for path in inner if read_text(path).split() != read_text(inner[0]).split()), None):
        raise InputError(f"{inner[0]} and {other} name different classes, so their labels' numbers do not agree.")
    return inner[0] if inner else None


def listed_names(path: Path, notes: list[str]) -> list[str]:
    lines = [line.strip() for line in read_text(path).rstrip().splitlines()]
    if "" in lines:
        notes.append(f"{path}, line {lines.index('') + 1}: an empty line is no class. If rows count it, name it.")
    return list(filter(None, lines))


def _numbered(root: Path, names: list[str]) -> dict[int, str]:
    """Label Studio lets its users number the classes, and records that only in notes.json."""
    match read_json(root / "notes.json") if (root / "notes.json").is_file() else None:
        case {"categories": [*categories]} if all(isinstance(one, dict) for one in categories):
            own = {int(one["id"]): one.get("name") for one in categories if str(one.get("id")).isdecimal()}
            if list(own.values()) == names:
                return dict(zip(own, names, strict=True))
    return dict(enumerate(names))


def _listed_sources(root: Path, settings: Settings, notes: list[str]) -> Sources:
    """Exports list splits that they do not hold."""
    base, written = str(settings.values.get("path") or ""), {}
    for key, value in settings.values.items():
        names = [str(name) for name in (value if isinstance(value, list) else [value]) if name]
        if names and (split_name(str(key)) or _is_subset(str(key), names)):
            written[str(key)] = names
    paths = [path_parts(os.path.join(base, name)) for names in written.values() for name in names]
    subsets = []
    for key, names in written.items():
        places = [place for name in names if (place := _locate(root, name, base, paths))]
        if 0 < len(places) < len(names) or (split_name(key) == "train" and not places):
            raise InputError(f"{settings.path}: cannot find {key}: {', '.join(names)}.")
        if not places:
            notes.append(f"{settings.path}: {key} is left out, because {', '.join(names)} is not there.")
        subsets += [(key, place) for place in places]
    return by_split(subsets)


def _is_subset(key: str, names: list[str]) -> bool:
    """CVAT and FiftyOne write a subset's name both as its key and in its path."""
    parts = {part.casefold().removesuffix(".txt") for name in names for part in path_parts(name)}
    return key.casefold() in parts and key.casefold() not in _NO_SUBSETS


def _locate(root: Path, name: str, base: str, others: Sequence[Parts]) -> Path | None:
    """Paths were written on other machines and for other working folders: take the longest ending found here.

    An ending must keep what tells the path from the `others`: `images` does not stand for `../test/images`.
    """
    parts, folders = path_parts(os.path.join(base, name)), Folders()
    others = [other for other in others if other != parts]
    for start in range(len(parts)):
        cut, ending = parts[:start], parts[start:]
        if any(other[:start] != cut and ending in (("images",), other[-len(ending) :]) for other in others):
            break
        if found := folders.descend(root, ending):
            return Path(found)
    return whole if os.path.exists(whole := root / base / name) else None


def _found_sources(root: Path) -> Sources:
    """Where a split has both a list and a folder, the list says what is in it."""
    folders = Folders()
    subsets: dict[str, list[tuple[str, Path]]] = {}
    for pattern in ("[!.]*/", "images/[!.]*/", "obj_*_data/", "[!.]*.txt"):
        own: dict[str, list[tuple[str, Path]]] = {}
        for place in sorted(root.glob(pattern)):
            name = place.name.removesuffix(".txt").removeprefix("obj_").removesuffix("_data")
            is_label = place.is_file() and any(folders.child(root, place.stem + end) for end in IMAGE_SUFFIXES)
            if not is_label and (split_name(name) or _is_labelled_folder(root, place)):
                own.setdefault(split_name(name) or name, []).append((name, place))
        if any(map(split_name, own)):  # without a train, val or test among them, folders are flights
            subsets |= own
    return by_split(pair for pairs in subsets.values() for pair in pairs)


def _is_labelled_folder(root: Path, place: Path) -> bool:
    if place.parent != root:
        return (root / "labels" / place.name).is_dir()
    return place.match("obj_*_data") or ((place / "images").is_dir() and (place / "labels").is_dir())
