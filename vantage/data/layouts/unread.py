"""Labels in formats that Vantage does not read. Their folder must not pass for one whose images hold nothing."""

import re
from collections.abc import Iterable
from pathlib import Path

from vantage.errors import InputError
from vantage.media.images import find_files

SUFFIXES = frozenset({".xml", ".json", ".jsonl", ".ndjson", ".manifest", ".csv", ".tfrecord"})
LABEL_FOLDER = re.compile(r"label|annot|^anns?$", re.IGNORECASE)
_HEAD_BYTES = 16_384
_MARKS = {
    "CVAT XML beside YOLO labels": (r"<annotations\b",),
    "Pascal VOC XML beside YOLO labels": (r"<annotation\b", "<bndbox>"),
    "LabelMe XML": (r"<annotation\b", "<pt>"),
    "LabelMe JSON": (r'"shapes"\s*:\s*\[\s*\{',),
    "Label Studio JSON": (r'"(from_name|completed_by|annotation_id)"\s*:',),
    "Datumaro JSON": (r'"categories"\s*:\s*\{',),
    "FiftyOne JSON": (r'"bounding_box"\s*:',),
    "CreateML JSON": (r'"annotations"\s*:', r'"coordinates"\s*:'),
    "VIA JSON": (r'"shape_attributes"|"_via_',),
    "Supervisely JSON": (r'"(classTitle|geometryType)"\s*:',),
    "COCO JSON of a name or in a place that is not read": (r'"(images|annotations)"\s*:\s*\[\s*\{',),
    "a CSV table of boxes": (r"(?i)\A[^\n]*\b(x_?min|bbox\w*|x1)\b",),
}


def head(path: Path) -> str:
    """Enough of a file to tell its format."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES).decode("utf-8-sig", "replace")


def refuse_known(paths: Iterable[Path]) -> None:
    """Stop at the first of these files that holds labels in a format that has a name."""
    for path in paths:
        text = head(path)
        for name, marks in _MARKS.items():
            if all(re.search(mark, text) for mark in marks):
                raise _refusal(path, name)


def refuse_any(root: Path) -> None:
    """For a folder in which no labels were found. A file in a folder named for labels needs no known format."""
    refuse_known(paths := find_files(root, SUFFIXES))
    for path in paths:
        if path.suffix.lower() == ".tfrecord" or is_among_labels(root, path):
            raise _refusal(path, f"{path.suffix} files of an unknown format")


def is_among_labels(root: Path, path: Path) -> bool:
    """Ultralytics writes its predictions, which look like labels, under runs/."""
    folders = path.parent.parts[len(root.parts) :]
    return "runs" not in folders and any(map(LABEL_FOLDER.search, folders))


def _refusal(path: Path, kind: str) -> InputError:
    return InputError(
        f"{path} holds labels that Vantage does not read ({kind}). "
        "Export them as COCO, YOLO or Pascal VOC, arranged as datasets/README.md shows."
    )
