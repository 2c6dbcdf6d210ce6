"""Inputs as clips, each a video or one folder's images, with output names that no two share."""

import glob
import logging
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from vantage.data.names import distinct, distinct_stems, short_names
from vantage.errors import InputError
from vantage.media.images import IMAGE_SUFFIXES, UNREAD_SUFFIXES, count_unread, find_files, natural
from vantage.media.mosaic import is_mosaic
from vantage.media.video import VIDEO_SUFFIXES
from vantage.outputs import written_by
from vantage.telemetry.read import SIDECAR_SUFFIXES

logger = logging.getLogger(__name__)

JOB = "predict"
_MASKS = re.compile(
    r"masks?|labels|annotations|gt(fine|coarse)|segmentation(class|object)|ground_truths|(train|val|test)annot"
)
_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES
_BESIDE_VIDEOS = (*SIDECAR_SUFFIXES, ".lrf")  # what a shell's DJI_0001.* brings along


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

    @cached_property
    def is_mosaic(self) -> bool:
        return is_mosaic(self.path)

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


def find_clips(inputs: Sequence[str | Path]) -> list[Clip]:
    videos = {path.with_suffix("") for path in map(Path, inputs) if path.suffix.lower() in VIDEO_SUFFIXES}
    logs = {
        path for path in map(Path, inputs) if path.suffix.lower() in _BESIDE_VIDEOS and path.with_suffix("") in videos
    }
    expanded = (path for given in inputs if Path(given) not in logs for path in _expand(str(given)))
    paths = list(dict.fromkeys(expanded))
    if text := count_unread(paths):
        if not (paths := [path for path in paths if path.suffix.lower() in _SUFFIXES]):
            raise InputError(text)
        logger.warning(text)
    names = short_names(paths)
    stems = distinct_stems(names)
    members = defaultdict(list)
    for source in map(Source, paths, names, stems, strict=True):
        members[source.path if source.is_video else source.path.parent].append(source)
    clips = [sorted(sources, key=lambda source: natural(source.name)) for sources in members.values()]
    wanted = [one.stem if one.is_video else os.path.dirname(one.name) or one.path.parent.name for one, *_ in clips]
    return list(map(Clip, distinct(wanted, wanted), clips, strict=True))


def _expand(given: str) -> list[Path]:
    """With the pictures in formats that are not read, so that they can be counted."""
    path, suffixes = Path(os.path.abspath(os.path.expanduser(given))), _SUFFIXES | UNREAD_SUFFIXES
    if path.is_file():
        if path.suffix.lower() not in suffixes:
            raise InputError(f"{path} is neither an image nor a video ({', '.join(sorted(_SUFFIXES))}).")
        return [path]
    matches = [path] if path.is_dir() else map(Path, sorted(glob.glob(os.path.expanduser(given), recursive=True)))
    found = [Path(os.path.abspath(one)) for match in matches for one in (find_files(match, suffixes) or [match])]
    if not (found := [one for one in found if one.suffix.lower() in suffixes]):
        raise InputError(f"{given} holds no images or videos." if path.is_dir() else f"{given} does not exist.")
    return _without_results(found) or found


def _without_results(paths: Sequence[Path]) -> list[Path]:
    """Among the footage may lie a dataset's masks, and what earlier jobs have drawn."""
    top = Path(os.path.commonpath({path.parent for path in paths}))
    folders = {
        top / folder for parent in {path.parent for path in paths} for folder in (parent / "_").relative_to(top).parents
    }
    drawn = {path for folder in folders for path in written_by(JOB, folder)}
    masks = {folder for folder in folders if any(map(_MASKS.fullmatch, map(str.lower, folder.relative_to(top).parts)))}
    footage = [path for path in paths if path not in drawn]
    if count := sum(path.parent in masks for path in footage):
        logger.info("%d files are in folders of masks, and are left alone.", count)
    return [path for path in footage if path.parent not in masks]
