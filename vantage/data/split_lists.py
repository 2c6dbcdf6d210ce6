"""The `splits` folder that `vantage split` writes: one list of images a split, in place of the layout's own."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from vantage.data.dataset import Record
from vantage.errors import InputError, abridge
from vantage.files import read_text, read_yaml, write_text
from vantage.outputs import Outputs, refuse_link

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

    def select(self, split: str, frames: Mapping[str, Record], warn: Callable[[str], None]) -> list[Record]:
        """The split's records, from all of them by `listed_name`. Frames may have been removed since it was written."""
        path = self.paths[split]
        lines = enumerate(read_text(path).splitlines(), 1)
        names = [(number, name) for number, line in lines if (name := line.strip().replace("\\", "/"))]
        if gone := [f"line {number} ('{name}')" for number, name in names if name not in frames]:
            text = f"{path}: {self.dataset} has no annotated image for {abridge(gone, 3)}."
            if len(gone) == len(names):
                raise InputError(text)
            warn(text)
        return [frames[name] for _, name in names if name in frames]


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


def list_outputs(root: Path) -> Outputs:
    folder = refuse_link(root / FOLDER)
    names = [_SOURCE, *(f"{split}.txt" for split in _SPLITS)]
    return Outputs(folder, "split", names, outdated=["*.txt"], recognise=lambda path: (folder / _SOURCE).is_file())


def write_lists(
    outputs: Outputs, dataset: Path, splits: Mapping[str, Sequence[Record]], group_by: str, images: int
) -> None:
    for split, records in splits.items():
        write_text(outputs.draft / f"{split}.txt", "".join(f"{listed_name(record, dataset)}\n" for record in records))
    source = {"dataset": os.path.relpath(dataset, outputs.folder.parent.resolve()), "group_by": group_by}
    write_text(outputs.draft / _SOURCE, yaml.safe_dump(source | {"images": images}))
