"""Find frames by the names that people and tools give them."""

import os
import re
import unicodedata
import urllib.parse
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from vantage.media.images import IMAGE_SUFFIXES

# Roboflow exports a.jpg as a_jpg.rf.<hash>.jpg, and Label Studio as <hash>-a.jpg.
_EXPORTED = re.compile(r"(.+)_(?:jpe?g|png|bmp|tiff?|webp)\.rf\.\w+|[0-9a-f]{8}(?:-|__)(.+)", re.IGNORECASE)

_LAYOUT_FOLDER = re.compile(r"images|default|obj_\w+_data|(train|val|test)\w*")
_MAX_ENDING = 5

type _Parts = tuple[str, ...]


def short_names(paths: Sequence[str | Path]) -> list[str]:
    """The paths without the folders that all of them share."""
    whole = [os.path.abspath(path) for path in paths]
    shared = os.path.commonpath({os.path.dirname(path) for path in whole}) if whole else ""
    return [path[len(shared) :].lstrip(os.sep).replace(os.sep, "/") for path in whole]


def distinct_stems(names: Sequence[str]) -> list[str]:
    """Each name without its suffix, unless another would then be the same."""
    return distinct([os.path.splitext(name)[0] for name in names], names)


def distinct(wanted: Sequence[str], fallbacks: Sequence[str]) -> list[str]:
    """Letter case does not count, because it does not on every disk."""
    counts, taken, names = Counter(name.casefold() for name in wanted), set(), []
    for name, fallback in zip(wanted, fallbacks, strict=True):
        name = base = name if counts[name.casefold()] == 1 else fallback
        number = 1
        while name.casefold() in taken:
            name = f"{base}-{(number := number + 1)}"
        taken.add(name.casefold())
        names.append(name)
    return names


def short_dataset_name(name: str) -> str:
    """A `FOLDER:SPLIT` without the folders above it."""
    return Path(name).name.replace(":", "-")


def source_image(path: str) -> str:
    """The path, or for Roboflow's augmented copies of one image, the name that they share."""
    return original_stem(path) if ".rf." in os.path.basename(path) else path


def original_stem(path: str) -> str:
    """A file's name as it was before a labelling tool exported it, without its suffix."""
    stem = os.path.splitext(os.path.basename(path))[0]
    return next(filter(None, match.groups())) if (match := _EXPORTED.fullmatch(stem)) else stem


class FrameIndex:
    """Matches names to paths by their endings, whatever the letter case, the slashes and the image suffix."""

    def __init__(self, paths: Sequence[str], root: str) -> None:
        self._paths = [_parts(path) for path in paths]
        self._root = _parts(root)
        self._by_ending: dict[_Parts, list[int]] = defaultdict(list)
        self._by_folder: dict[_Parts, list[int]] = defaultdict(list)
        for frame, parts in enumerate(self._paths):
            for stem in {_stem(parts[-1]), _loose(original_stem(parts[-1]))}:
                for ending in _endings((*parts[:-1], stem)):
                    self._by_ending[ending].append(frame)
            self._by_folder[parts[:-1]].append(frame)

    def images(self, name: str) -> list[int]:
        """The frames that fit the name best. Several, unless they `are_copies`, mean that it is ambiguous."""
        if not (wanted := _parts(name)):
            return []
        exact, loose = (_endings((*wanted[:-1], stem)) for stem in (_stem(wanted[-1]), _loose(_stem(wanted[-1]))))
        endings = (ending for pair in zip(exact, loose, strict=True) for ending in pair)
        ending = next((ending for ending in endings if ending in self._by_ending), None)
        # Files may have moved since they were named, but a name that recurs in many folders proves nothing.
        if ending is None or (len(ending) == 1 < len(wanted) and self._is_elsewhere(wanted, ending)):
            return []
        frames = self._by_ending[ending]
        frames = [frame for frame in frames if self._paths[frame][:-1] == self._root + wanted[:-1]] or frames
        return [frame for frame in frames if self._paths[frame][-1] == wanted[-1]] or frames

    def are_copies(self, frames: Sequence[int]) -> bool:
        """Whether these are one file, or exports of one image as Roboflow's augmented copies are."""
        paths = {self._paths[frame] for frame in frames}
        return len(paths) == 1 or all(".rf." in path[-1] for path in paths)

    def folder(self, name: str) -> list[tuple[int, list[int]]]:
        """The frames under each folder of that name, with that folder's depth. A path from the root wins."""
        wanted = _parts(name)
        found = [
            (depth, frames)
            for parts, frames in self._by_folder.items()
            for depth in range(len(self._root), len(parts) + 1)
            if parts[depth - len(wanted) : depth] == wanted
        ]
        return [(depth, frames) for depth, frames in found if depth == len(self._root + wanted)] or found

    def _is_elsewhere(self, wanted: _Parts, ending: _Parts) -> bool:
        frames = self._by_ending[ending]
        is_moved = any(_LAYOUT_FOLDER.fullmatch(path[-2]) for path in (wanted, self._paths[frames[0]]))
        return not (is_moved and self.are_copies(frames)) or self._root + wanted[:-1] in self._by_folder


def _loose(stem: str) -> str:
    """Labelling tools each replace spaces and punctuation in their own way."""
    return re.sub(r"[\W_]+", "_", urllib.parse.unquote(stem))


def _endings(parts: _Parts) -> Iterator[_Parts]:
    """Longest first."""
    return (parts[start:] for start in range(max(0, len(parts) - _MAX_ENDING), len(parts)))


def _parts(path: str) -> _Parts:
    return tuple(
        part for part in re.split(r"[\\/]", unicodedata.normalize("NFC", path).casefold()) if part not in ("", ".")
    )


def _stem(name: str) -> str:
    stem, suffix = os.path.splitext(name)
    return stem if suffix in IMAGE_SUFFIXES else name
