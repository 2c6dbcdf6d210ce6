"""Find the images that annotations name by their paths on another machine or server."""

import os
import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from vantage.data.dataset import split_name
from vantage.errors import InputError, abridge
from vantage.media.images import find_images

_ADDRESS = re.compile(r"[a-z][\w+.-]+://|/[^?]*\?\w+=", re.IGNORECASE)
_PATH_IN_QUERY = re.compile(r"[?&](?:d|filepath)=([^&]+)")  # Label Studio's local files and stored uploads
_FOREIGN = re.compile(r"/|\.\./|\w+:")
_MASK_FOLDER = re.compile(r"masks?|labels|annotations|gtfine|segmentation\w+|\w+annot")
_MAX_ENDING = 32

type Parts = tuple[str, ...]


def path_parts(written: str) -> Parts:
    """The names in a path or an address, as they would be on a disk."""
    if _ADDRESS.match(written):
        inner = _PATH_IN_QUERY.search(written)
        written = unquote(inner[1] if inner else re.sub(r"^[^/]+://|\?.*|(?<=\.\w{3})#[^.]*$", "", written))
    parts = posixpath.normpath(written.replace("\\", "/")).split("/")
    return tuple(part for part in parts if part not in ("", ".", ".."))


class Folders:
    """Lists each folder once. A name that is not there as written may be there in another case or encoding."""

    def __init__(self) -> None:
        self._listings: dict[str, dict[str, str]] = {}

    def child(self, folder: str | Path, name: str) -> str | None:
        folder = str(folder)
        if (listing := self._listings.get(folder)) is None:
            names = sorted(os.listdir(folder)) if os.path.isdir(folder) else []
            listing = self._listings[folder] = {_fold(name): name for name in names} | {name: name for name in names}
        found = listing and (listing.get(name) or listing.get(_fold(name)))
        return f"{folder}/{found}" if found else None

    def descend(self, folder: str | Path, parts: Parts) -> str | None:
        found: str | None = str(folder)
        for part in parts:
            if not (found := self.child(found or "", part)):
                break
        return found


@dataclass(frozen=True, eq=False)
class ImageList:
    """The images that one file names.

    Attributes:
        folders: those that the names may be relative to, the likeliest first.
        home: where the images belong, if none is there.
    """

    source: Path
    split: str
    names: Sequence[str]
    folders: Sequence[Path]
    home: Path


class _Match(NamedTuple):
    """`length` counts the parts of the written path that the file's path ends in; it is 0 if there is no file."""

    path: str = ""
    length: int = 0
    is_exact: bool = False
    doubt: str = ""


class ImageFinder:
    """Takes the longest ending of each path that exists. It never gives one file to two different paths."""

    def __init__(self, root: Path, lists: Sequence[ImageList]) -> None:
        self._root, self._lists, self._folders = root, lists, Folders()

    def find(self, listed: ImageList) -> list[str]:
        """Each image's path; for one that is missing, where it should be."""
        matches = self._near(listed)
        if not all(match.is_exact for match in matches):
            matches = self._settled[listed]
        if doubt := next((match.doubt for match in matches if match.doubt), None):
            raise InputError(f"{listed.source}: {doubt}")
        if all(match.length for match in matches):
            return [match.path for match in matches]
        written = [path_parts(name) for name in listed.names]
        namesakes = Counter(parts[-1:] for parts in set(written))
        paths = []
        for name, parts, match in zip(listed.names, written, matches, strict=True):
            is_plain = _is_foreign(name) and namesakes[parts[-1:]] == 1
            short = os.path.join(listed.home, *parts[-1:]) if is_plain else None
            whole = os.path.join(listed.home, *parts)
            paths.append(match.path or (short if short and not os.path.exists(short) else whole))
        return paths

    def _near(self, listed: ImageList) -> list[_Match]:
        """In the list's own folders. Images that were in one folder still are, so a missing one gets no namesake."""
        written = [path_parts(name) or ("",) for name in listed.names]
        by_folder = defaultdict(list)
        for parts in written:
            by_folder[parts[:-1]].append(parts[-1])
        bases = [str(folder) for folder in dict.fromkeys(listed.folders) if os.path.isdir(folder)]
        places = {folder: self._place(folder, names, bases) for folder, names in by_folder.items()}
        matches = []
        for name, parts in zip(listed.names, written, strict=True):
            place, depth = places[parts[:-1]]
            if place and (path := self._folders.child(place, parts[-1])):
                matches.append(_Match(path, depth + 1, path.endswith("/" + "/".join(parts))))
            else:
                matches.append(_as_written(name, listed) or _Match(place and f"{place}/{parts[-1]}"))
        return matches

    def _place(self, folder: Parts, names: list[str], bases: list[str]) -> tuple[str, int]:
        """The folder that holds any of the names, and how many parts of the written one it ends in."""
        for ending in (*_endings(folder), ()):
            for base in bases:
                place = self._folders.descend(base, ending)
                if place and any(self._folders.child(place, name) for name in names):
                    return place, len(ending)
        return "", 0

    @cached_property
    def _settled(self) -> dict[ImageList, list[_Match]]:
        """Whose a file is depends on the paths in every split."""
        matches = {listed: self._near(listed) for listed in self._lists}
        if not all(match.path for found in matches.values() for match in found):
            owned = {match.path for found in matches.values() for match in found}
            spare = [path for path in find_images(self._root) if str(path) not in owned]
            indices = {split: self._index(spare, split) for split in {listed.split for listed in self._lists}}
            for listed, found in matches.items() if spare else ():
                pairs = zip(listed.names, found, strict=True)
                found[:] = [match if match.path else _far(name, indices[listed.split]) for name, match in pairs]
        claims: dict[str, dict[Parts, tuple[bool, int]]] = defaultdict(dict)
        for listed, found in matches.items():
            for name, match in zip(listed.names, found, strict=True):
                if match.length:
                    claims[match.path][path_parts(name)] = match.is_exact, match.length
        for listed, found in matches.items():
            for place, (name, match) in enumerate(zip(listed.names, found, strict=True)):
                if match.length and not match.is_exact and len(rivals := claims[match.path]) > 1:
                    found[place] = _as_written(name, listed) or _contest(name, match, rivals)
        return matches

    def _index(self, images: list[Path], split: str) -> dict[Parts, list[Path]]:
        """By their endings, except those that would hide that a file is a mask, or another split's."""
        others = {listed.split.casefold() for listed in self._lists} - {split.casefold()}
        index = defaultdict(list)
        for image in images:
            parts = tuple(map(_fold, image.parts[len(self._root.parts) :]))
            for start, part in enumerate(parts):
                index[parts[start:]].append(image)
                if split_name(part) not in (None, split) or part in others or _MASK_FOLDER.fullmatch(part):
                    break
        return dict(index)


def _as_written(name: str, listed: ImageList) -> _Match | None:
    """A path that leads out of the dataset. It comes second, so that a copy of a dataset uses its own images."""
    if _is_foreign(name):
        for folder in listed.folders if name.startswith("..") else listed.folders[:1]:
            if os.path.isfile(path := os.path.normpath(os.path.join(folder, name.replace("\\", "/")))):
                return _Match(path, len(path_parts(name)), is_exact=True)
    return None


def _far(name: str, index: dict[Parts, list[Path]]) -> _Match:
    """Anywhere in the dataset. If north/1.jpg is missing, south/1.jpg is not it."""
    parts = tuple(map(_fold, path_parts(name)))
    ending = next((ending for ending in _endings(parts) if ending in index), None)
    if not ending or (len(ending) == 1 < len(parts) and not _is_foreign(name)):
        return _Match()
    if len(found := index[ending]) > 1:
        return _Match(doubt=f"cannot tell whether {_shown(name)} is {found[0]} or {found[1]}. Move one away.")
    return _Match(str(found[0]), len(ending))


def _contest(name: str, match: _Match, rivals: dict[Parts, tuple[bool, int]]) -> _Match:
    """The file goes to the path that fits it best. Two rivals are enough to tell."""
    own = match.is_exact, match.length
    for parts, fit in rivals.items():
        if fit >= own and parts != path_parts(name):
            pair = abridge([_shown(name), "/".join(parts)])
            doubt = f"{match.path} could be either of {pair}. Keep images of one name in their subfolders."
            return _Match(doubt=doubt if fit == own else "")
    return match


def _shown(name: str) -> str:
    """Without an address's query, which may hold a key."""
    return "/".join(path_parts(name))


def _is_foreign(name: str) -> bool:
    return bool(_FOREIGN.match(name.replace("\\", "/")) or _ADDRESS.match(name))


def _endings(parts: Parts) -> list[Parts]:
    """Longest first."""
    return [parts[start:] for start in range(max(0, len(parts) - _MAX_ENDING), len(parts))]


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", unquote(name)).replace("+", " ").casefold()
