"""Detections as a dataset of pre-labels, for someone to correct: the work of `predict --labels`."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import supervision as sv
import yaml
from PIL import Image

from vantage.data import condition_table
from vantage.data.names import distinct
from vantage.errors import InputError, choose
from vantage.files import write_text
from vantage.footage.clips import Source
from vantage.footage.frames import Frame
from vantage.media.images import Pixels

_IMAGES = {"coco": "images/train", "yolo": "images/train", "voc": "JPEGImages"}
_OTHERS = {
    "coco": ("annotations",),
    "yolo": ("labels", "data.yaml", "train.txt", "classes.txt"),
    "voc": ("Annotations", "ImageSets", "labelmap.txt"),
}


@dataclass(frozen=True)
class _Labelled:
    file: Path
    size: tuple[int, int]
    corners: list[list[float]]
    labels: list[int]


class Prelabels:
    """Any process may `save` a frame's picture. The first then `add`s its boxes, and at the end `write`s the rest."""

    def __init__(self, form: str, sources: Sequence[Source], output: Path) -> None:
        self._form, self._images = form, choose("--labels", form, _IMAGES)
        self.names = [self._images, *_OTHERS[form], condition_table.FILE_NAME]
        self.outdated = [f"{name}/*" for name in self.names]
        if inside := next(
            (one for one in sources if one.path.resolve().is_relative_to(output.resolve() / self._images)), None
        ):
            raise InputError(f"The pre-labels would replace {inside.path}. Choose another --output.")
        if mosaic := next((source for source in sources if source.is_mosaic), None):
            raise InputError(f"{mosaic.path} is an orthomosaic. For --labels, cut it into plain images first.")
        held = {path.name for path in output.glob("*")}
        if other := next((name for name, own in _OTHERS.items() if name != form and own[0] in held), None):
            raise InputError(f"{output} already holds {other} labels. Choose another --output.")
        # The tools take one folder, and plain names.
        flat = [re.sub(r"[^\w-]+", "_", source.stem) for source in sources]
        self._stems = dict(zip((source.path for source in sources), distinct(flat, flat), strict=True))
        self._frames: list[_Labelled] = []
        self._rows: list[condition_table.Row] = []

    def save(self, folder: Path, frame: Frame, image: Pixels) -> None:
        """Upright, and without the tags, which hold its position."""
        (path := folder / self._file(frame)).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path, quality=95)

    def add(self, frame: Frame, size: tuple[int, int], found: sv.Detections, conditions: Mapping[str, Any]) -> None:
        corners = found.xyxy.astype(float).clip(0, size * 2).round(2)
        is_seen = (corners[:, 2:] > corners[:, :2]).all(axis=1)
        labels = np.asarray(found.class_id)[is_seen].tolist()
        self._frames.append(_Labelled(self._file(frame), size, corners[is_seen].tolist(), labels))
        self._rows.append(condition_table.Row(self._file(frame).as_posix(), dict(conditions)))

    def write(self, folder: Path, classes: Sequence[str]) -> None:
        {"coco": _write_coco, "yolo": _write_yolo, "voc": _write_voc}[self._form](folder, self._frames, list(classes))
        write_text(table := folder / condition_table.FILE_NAME, condition_table.with_rows(table, self._rows))

    def _file(self, frame: Frame) -> Path:
        number = f"_{frame.number:06}" if frame.source.is_video else ""
        return Path(self._images, f"{self._stems[frame.source.path]}{number}.jpg")


def _write_coco(folder: Path, frames: Sequence[_Labelled], classes: list[str]) -> None:
    images, boxes = [], list[dict[str, Any]]()
    for id_, frame in enumerate(frames, 1):
        images.append({"id": id_, "file_name": frame.file.name, "width": frame.size[0], "height": frame.size[1]})
        for (left, top, right, bottom), label in zip(frame.corners, frame.labels, strict=True):
            width, height = round(right - left, 2), round(bottom - top, 2)
            shape = {
                "bbox": [left, top, width, height],
                "area": round(width * height, 2),
                "segmentation": [],
                "iscrowd": 0,
            }
            boxes.append({"id": len(boxes) + 1, "image_id": id_, "category_id": label + 1} | shape)
    categories = [{"id": id_, "name": name, "supercategory": ""} for id_, name in enumerate(classes, 1)]
    document = {"info": {"description": "Model-labelled"}, "licenses": [], "categories": categories}
    write_text(
        folder / "annotations/instances_train.json", json.dumps(document | {"images": images, "annotations": boxes})
    )


def _write_yolo(folder: Path, frames: Sequence[_Labelled], classes: list[str]) -> None:
    for frame in frames:
        low, high = np.reshape(frame.corners, (-1, 2, 2)).transpose(1, 0, 2) / frame.size
        rows = zip(frame.labels, np.hstack([(low + high) / 2, high - low]), strict=True)
        text = "".join(f"{label} {' '.join(f'{share:.6f}' for share in box)}\n" for label, box in rows)
        write_text(folder / "labels/train" / f"{frame.file.stem}.txt", text)
    write_text(folder / "train.txt", "".join(f"./{frame.file.as_posix()}\n" for frame in frames))
    write_text(folder / "classes.txt", "".join(f"{name}\n" for name in classes))
    write_text(
        folder / "data.yaml",
        yaml.safe_dump({"train": "train.txt", "names": dict(enumerate(classes))}, allow_unicode=True),
    )


def _write_voc(folder: Path, frames: Sequence[_Labelled], classes: list[str]) -> None:
    def element(name: str, content: Any) -> ElementTree.Element:
        made = ElementTree.Element(name)
        if isinstance(content, list):
            made.extend(element(*child) for child in content)
        else:
            made.text = str(content)
        return made

    # CVAT's mark, which says that the numbers are edges, and not pixels from 1.
    source = [(tag, "Unknown") for tag in ("database", "annotation", "image")]
    for frame in frames:
        size = list(zip(("width", "height", "depth"), (*frame.size, 3), strict=True))
        boxes = (list(zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)) for box in frame.corners)
        objects = [
            ("object", [("name", classes[label]), ("bndbox", box)])
            for label, box in zip(frame.labels, boxes, strict=True)
        ]
        whole = element(
            "annotation",
            [("folder", "JPEGImages"), ("filename", frame.file.name), ("source", source), ("size", size), *objects],
        )
        write_text(folder / "Annotations" / f"{frame.file.stem}.xml", ElementTree.tostring(whole, "unicode"))
    write_text(folder / "ImageSets/Main/train.txt", "".join(f"{frame.file.stem}\n" for frame in frames))
    write_text(folder / "labelmap.txt", "".join(f"{name}:::\n" for name in classes))
