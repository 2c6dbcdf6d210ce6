"""The `splits` folder that `vantage split` writes: one list of images a split, in place of the layout's own."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from vantage.data.dataset import Record
from vantage.errors import InputError
from vantage.files import read_text, read_yaml, refuse_links, write_text

FOLDER = "splits"
_SOURCE = "source.yaml"
_SPLITS = ("train", "val", "test")


@dataclass(frozen=True)
class SplitLists:
    """
    Attributes:
        dataset: the folder that holds the images; the listed paths are relative to it.
        group_by: how the frames were grouped, if not as the dataset groups them.
        images: how many the dataset had when it was split.
    """

    folder: Path
    dataset: Path
    group_by: str
    images: int

    @property
    def paths(self) -> dict[str, Path]:
        return {split: path for split in _SPLITS if (path := self.folder / f"{split}.txt").is_file()}

    def select(self, split: str, frames: Mapping[str, Record]) -> list[Record]:
        """The split's records, from all of them by `listed_name`."""
        path, records = self.paths[split], []
        for number, line in enumerate(read_text(path).splitlines(), 1):
            if name := line.strip().replace("\\", "/"):
                if name not in frames:
                    raise InputError(f"{path}, line {number}: {self.dataset} has no annotated image '{name}'.")
                records.append(frames[name])
        return records


def listed_name(record: Record, dataset: Path) -> str:
    return os.path.relpath(record["file_name"], dataset).replace(os.sep, "/")


def find_lists(root: Path) -> SplitLists | None:
    if not (source := root / FOLDER / _SOURCE).is_file():
        return None
    values = read_yaml(source)
    dataset, images = (root / str(values.get("dataset", "."))).resolve(), values.get("images")
    return SplitLists(
        root / FOLDER, dataset, str(values.get("group_by") or ""), images if isinstance(images, int) else 0
    )


def write_lists(root: Path, dataset: Path, splits: Mapping[str, Sequence[Record]], group_by: str, images: int) -> None:
    folder = root / FOLDER
    refuse_links(root, [FOLDER])
    for split in _SPLITS:
        if splits.get(split):
            write_text(
                folder / f"{split}.txt", "".join(f"{listed_name(record, dataset)}\n" for record in splits[split])
            )
        else:
            (folder / f"{split}.txt").unlink(missing_ok=True)
    write_text(
        folder / _SOURCE,
        yaml.safe_dump({"dataset": os.path.relpath(dataset, root.resolve()), "group_by": group_by, "images": images}),
    )
