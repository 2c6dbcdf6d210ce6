"""CVAT's own XML: the exports of jobs, tasks and projects, alone or side by side."""

import os
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from vantage.data.dataset import Dataset, Record, new_record, split_name
from vantage.data.image_paths import Folders, ImageFinder, ImageList
from vantage.data.layouts.cvat_files import CvatFile, Frame, read_file
from vantage.data.layouts.named_boxes import numbered
from vantage.data.layouts.notes import images_left_out
from vantage.data.layouts.split_names import held_splits, split_in
from vantage.data.layouts.tracked_frames import in_name_order
from vantage.data.layouts.unread import LABEL_FOLDER, head
from vantage.errors import InputError
from vantage.media.images import IMAGE_SUFFIXES, find_files, find_images

_OPENING = re.compile(r"<annotations[\s>]")


def find_annotations(root: Path) -> list[Path]:
    return [path for path in find_files(root, {".xml"}) if _OPENING.search(head(path)[:1000])]


def read(root: Path) -> Dataset | None:
    files = [read_file(path) for path in find_annotations(root)]
    if not files:
        return None
    notes = [note for file in files for note in file.notes]
    used = {box["name"] for file in files for frame in file.frames for box in frame.boxes}
    classes = list(dict.fromkeys([*(label for file in files for label in file.labels), *sorted(used)]))
    lists = dict(pair for file in files for pair in _image_lists(root, file, notes))
    finder = ImageFinder(root, list(lists))
    owners: dict[tuple[str, str], Path] = {}
    members: list[tuple[str, Record]] = []
    for listed, frames in lists.items():
        for frame, image in zip(frames, finder.find(listed), strict=True):
            if other := owners.get((listed.split, image)):
                raise InputError(f"{listed.source} annotates {image}, and so does {other}. Keep one of the two.")
            owners[listed.split, image] = listed.source
            record = new_record(image, Path(os.path.relpath(image, root)).as_posix(), frame.group)
            record["annotations"] = numbered(frame.boxes, classes)
            if frame.size:
                record["width"], record["height"] = frame.size
            members.append((listed.split, record))
    notes += images_left_out(root, {image for _, image in owners}, "no XML file lists them")
    return Dataset(root, "CVAT", classes, range(len(classes)), held_splits(members), notes=notes)


def _image_lists(root: Path, file: CvatFile, notes: list[str]) -> list[tuple[ImageList, list[Frame]]]:
    """One for each subset. Where CVAT was told of none, the file's path may name the split."""
    subsets = defaultdict(list)
    for frame in file.frames:
        subsets[frame.subset].append(frame)
    home = file.path.parent
    home = home.parent if home != root and LABEL_FOLDER.search(home.name) else home
    lists = []
    for subset, frames in subsets.items():
        split = (subset == "default" and split_in(root, file.path.with_suffix(""))) or split_name(subset) or subset
        found = (Folders().descend(home, parts) for parts in (("images", subset), ("images", split), ("images",)))
        folders = [*(Path(folder) for folder in found if folder), home]
        frames = _with_suffixes(file, frames, folders[0], notes)
        usual = folders[0] if folders[1:] else home / "images" / (subset if len(subsets) > 1 else "")
        lists.append((ImageList(file.path, split, [frame.name for frame in frames], folders, usual), frames))
    return lists


def _with_suffixes(file: CvatFile, frames: list[Frame], folder: Path, notes: list[str]) -> list[Frame]:
    """CVAT names a video's frames without a suffix, and the frames of a file of tracks not at all."""
    if all(os.path.splitext(frame.name)[1].lower() in IMAGE_SUFFIXES for frame in frames):
        return frames
    images = [path.relative_to(folder).as_posix() for path in find_images(folder)]
    names = {os.path.splitext(image)[0]: image for image in images}
    if file.is_tracks and images and not any(frame.name in names for frame in frames):
        if len(images) != len(frames) or len({frame.task for frame in frames}) > 1:
            raise InputError(
                f"{file.path} does not say which of the {len(images)} images in {folder} its {len(frames)} frames "
                "are. Export each task with its images, or as CVAT for images."
            )
        pairs = zip(frames, in_name_order(images, file.path, notes), strict=True)
        return [replace(frame, name=image) for frame, image in pairs]
    if file.is_tracks and images:  # a frame that was deleted in CVAT has neither an image nor boxes
        frames = [frame for frame in frames if frame.boxes or frame.name in names]
    return [replace(frame, name=_named(frame.name, names)) for frame in frames]


def _named(name: str, names: dict[str, str]) -> str:
    return names.get(name) or (name if os.path.splitext(name)[1] else f"{name}.png")
