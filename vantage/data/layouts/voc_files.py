"""One image's Pascal VOC XML file."""

import re
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element

from vantage.data.annotations import Box, around_rotated
from vantage.data.layouts.named_boxes import without_copies
from vantage.data.layouts.xml_files import XmlFile, number, stated_size, text
from vantage.errors import InputError
from vantage.limits import LABEL_BYTES, require_boxes

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


@dataclass(frozen=True)
class VocFile:
    """
    Attributes:
        image: the image's path as the file states it, which may be empty or out of date.
        boxes: as Detectron2's, with `name` in place of `category_id`.
        copies: the places of the objects that only repeat another.
    """

    image: str
    size: tuple[int, int] | None
    boxes: list[Box]
    copies: list[str]


def read_file(path: Path) -> VocFile:
    file = XmlFile(path, LABEL_BYTES)
    top, objects = file.top, file.top.findall("object")
    require_boxes(len(objects), path)
    first_pixel = 0 if _counts_from_0(top) else 1
    boxes, copies = without_copies((file.place(one), _box(one, first_pixel, file.place(one))) for one in objects)
    name, whole = text(top, "filename"), text(top, "path")
    size = stated_size(text(top, "size/width"), text(top, "size/height"), path)
    return VocFile(whole if whole.endswith(name) else name, size, boxes, copies)


def _counts_from_0(top: Element) -> bool:
    """VOC counts pixels from 1, both ends included. CVAT and Label Studio write edges, and sign their files."""
    is_cvats = all(text(top, f"source/{tag}") == "Unknown" for tag in ("database", "annotation", "image"))
    return is_cvats or text(top, "owner/name") == "Label Studio"


def _box(element: Element, first_pixel: int, where: str) -> Box:
    if not (name := text(element, "name")):
        raise InputError(f"{where}: the object has no <name>.")
    if element.find("bndbox") is None:
        raise InputError(f"{where}: the object has no <bndbox>. LabelMe's and roLabelImg's shapes are not read.")
    *start, right, bottom = (number(text(element, f"bndbox/{tag}"), f"{where}: <{tag}>") for tag in _CORNERS)
    left, top = (max(value - first_pixel, min(value, 0)) for value in start)
    bbox = [round(value, 3) for value in (left, top, right - left, bottom - top)]
    own = {text(one, "name"): text(one, "value") for one in element.findall("attributes/attribute")}  # CVAT's
    if rotation := number(own.get("rotation") or "0", f"{where}: rotation"):
        bbox = around_rotated(bbox, rotation)
    box = {"name": name, "bbox": bbox, "iscrowd": text(element, "difficult").casefold() in ("1", "true")}
    return box | {"track_id": int(own["track_id"])} if re.fullmatch(r"\d{1,18}", own.get("track_id", "")) else box
