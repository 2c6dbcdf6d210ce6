"""Inputs as clips, each a video or one folder's images, with output names that no two share."""

import glob
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from vantage.data.names import natural, short_names
from vantage.errors import InputError
from vantage.media.images import IMAGE_SUFFIXES, find_files
from vantage.media.video import VIDEO_SUFFIXES
from vantage.outputs import own_outputs

_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES
_BESIDE_VIDEOS = (".srt", ".csv", ".lrf")  # what a shell's DJI_0001.* brings along


@dataclass(frozen=True)
class Source:
    """
    Attributes:
        name: its path, less the folders that all inputs share.
        stem: the name for its outputs: without its suffix, unless another input would then have the same.
    """

    path: Path
    name: str
    stem: str

    @property
    def is_video(self) -> bool:
        return self.path.suffix.lower() in VIDEO_SUFFIXES

    @property
    def drawing(self) -> str:
        if self.is_video:
            return f"{self.stem}.mp4"
        return self.name if self.name in (self.stem, self.stem + self.path.suffix) else self.stem + self.path.suffix


@dataclass(frozen=True)
class Clip:
    name: str
    sources: list[Source]

    @property
    def is_video(self) -> bool:
        return self.sources[0].is_video


def find_clips(inputs: Sequence[str | Path], output: Path) -> list[Clip]:
    videos = {path.with_suffix("") for path in map(Path, inputs) if path.suffix.lower() in VIDEO_SUFFIXES}
    logs = {
        path for path in map(Path, inputs) if path.suffix.lower() in _BESIDE_VIDEOS and path.with_suffix("") in videos
    }
    earlier = {Path(os.path.abspath(output / name)) for name in own_outputs(output)}
    paths = list(
        dict.fromkeys(path for given in inputs if Path(given) not in logs for path in _expand(str(given), earlier))
    )
    names = short_names(paths)
    stems = _distinct([str(PurePosixPath(name).with_suffix("")) for name in names], names)
    members = defaultdict(list)
    for source in map(Source, paths, names, stems):
        members[source.path if source.is_video else source.path.parent].append(source)
    clips = [sorted(sources, key=lambda source: natural(source.name)) for sources in members.values()]
    wanted = [one.stem if one.is_video else os.path.dirname(one.name) or one.path.parent.name for one, *_ in clips]
    return list(map(Clip, _distinct(wanted, wanted), clips))


def _expand(given: str, earlier: set[Path]) -> list[Path]:
    path = Path(os.path.abspath(os.path.expanduser(given)))
    if path.is_file():
        if path.suffix.lower() not in _SUFFIXES:
            raise InputError(f"{path} is neither an image nor a video ({', '.join(sorted(_SUFFIXES))}).")
        return [path]
    matches = [path] if path.is_dir() else map(Path, sorted(glob.glob(os.path.expanduser(given), recursive=True)))
    found = [Path(os.path.abspath(one)) for match in matches for one in (find_files(match, _SUFFIXES) or [match])]
    # An output folder inside an input folder holds an earlier job's drawings and masks.
    found = [one for one in found if one.suffix.lower() in _SUFFIXES and not {one, one.parent} & earlier]
    if not found:
        raise InputError(f"{given} holds no images or videos." if path.is_dir() else f"{given} does not exist.")
    return found


def _distinct(wanted: Sequence[str], fallbacks: Sequence[str]) -> list[str]:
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
