"""The runs, and sets of runs, that `ndft compare` is given."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path

from vantage.data.names import short_names
from vantage.errors import InputError, abridge
from vantage.scoring.results import DETECTIONS


def find_sets(runs: Sequence[str]) -> dict[str, list[Path]]:
    """By name, the run folders or results files of each `[NAME=]RUN`."""
    labels, texts = zip(*map(_labelled, runs), strict=True)
    names = [label or short for label, short in zip(labels, short_names(texts), strict=True)]
    sets = [_members(text) for text in texts]
    files = [detections_of(path).resolve() for paths in sets for path in paths]
    if twice := {file for file in files if files.count(file) > 1}:
        raise InputError(f"These results are named twice: {abridge(sorted(twice), 3)}.")
    if len(set(names)) < len(names):
        raise InputError("Two of the runs have one name. Name them as NAME=RUN.")
    return dict(zip(names, sets, strict=True))


def detections_of(path: Path) -> Path:
    """Of a run, an evaluation or `ndft predict`. A file stands for itself."""
    return next((one for one in (path, path / "inference" / DETECTIONS) if one.is_file()), path / DETECTIONS)


def _labelled(run: str) -> tuple[str, str]:
    """A folder may itself be called `lr=0.1`, so a name counts only if there is no such folder."""
    match = re.fullmatch(r"([^=/]+)=(.+)", run)
    return (match[1], match[2]) if match and not os.path.exists(run) and not _expand(run.split(",")[0]) else ("", run)


def _expand(text: str) -> list[Path]:
    if (path := Path(text).expanduser()).exists():
        return [path.parent if path.name == "results.json" and detections_of(path.parent).exists() else path]
    return sorted(one for one in map(Path, glob.glob(str(path))) if one.is_dir() or one.suffix == ".json")


def _members(text: str) -> list[Path]:
    members = []
    for part in [text] if os.path.exists(text) else text.split(","):
        if not (part and (matches := _expand(part))):
            raise InputError(f"{part or text} does not exist.")
        for path in matches:
            candidates = [path] if detections_of(path).exists() else sorted(path.glob("*/"))
            if not (found := [one for one in candidates if detections_of(one).exists()]):
                raise InputError(f"{path} holds no {DETECTIONS}. Has the run ended? `ndft eval` scores a checkpoint.")
            members += found
    return members
