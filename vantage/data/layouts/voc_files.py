"""One image's Pascal VOC XML file."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from vantage.data.annotations import Box, around_rotated
from vantage.errors import InputError
from vantage.limits import LABEL_BYTES, MAX_BOXES, require_boxes, require_pixels, require_size

_MAX_TAGS = 100 * MAX_BOXES  # parsed, each takes some twenty times its bytes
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


class _NoDoctype(ElementTree.TreeBuilder):
    def doctype(self, name: str, pubid: str, system: str) -> None:
        raise ValueError("it has a DOCTYPE, whose entities could unfold without end")


def read_file(path: Path) -> VocFile:
    require_size(path, LABEL_BYTES)
    data = path.read_bytes()
    if data.count(b"<") > _MAX_TAGS:
        raise InputError(f"{path} has more XML tags than the limit of {_MAX_TAGS:,}.")
    try:
        top = ElementTree.fromstring(data, ElementTree.XMLParser(target=_NoDoctype()))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path}: not valid XML: {error}") from None
    objects = top.findall("object")
    require_boxes(len(objects), path)
    lines, line, end = [], 1, 0
    for tag in re.finditer(rb"<object[\s/>]", data):  # ElementTree keeps no line numbers
        lines.append(line := line + data.count(b"\n", end, end := tag.start()))
    first_pixel = 0 if _counts_from_0(top) else 1
    boxes: dict[object, Box] = {}
    copies = []
    for index, element in enumerate(objects):
        where = f"{path}, line {lines[index]}" if len(lines) == len(objects) else f"{path}, object {index + 1}"
        box = _box(element, first_pixel, where)
        if boxes.setdefault(repr(box), box) is not box:
            copies.append(where)
    name, whole = _text(top, "filename"), _text(top, "path")
    return VocFile(whole if whole.endswith(name) else name, _size(top, path), list(boxes.values()), copies)


def _counts_from_0(top: Element) -> bool:
    """VOC counts pixels from 1, both ends included. CVAT and Label Studio write edges, and sign their files."""
    is_cvats = all(_text(top, f"source/{tag}") == "Unknown" for tag in ("database", "annotation", "image"))
    return is_cvats or _text(top, "owner/name") == "Label Studio"


def _box(element: Element, first_pixel: int, where: str) -> Box:
    if not (name := _text(element, "name")):
        raise InputError(f"{where}: the object has no <name>.")
    if element.find("bndbox") is None:
        raise InputError(f"{where}: the object has no <bndbox>. LabelMe's and roLabelImg's shapes are not read.")
    *start, right, bottom = (_number(_text(element, f"bndbox/{tag}"), f"{where}: <{tag}>") for tag in _CORNERS)
    left, top = (max(value - first_pixel, min(value, 0)) for value in start)
    bbox = [round(value, 3) for value in (left, top, right - left, bottom - top)]
    own = {_text(one, "name"): _text(one, "value") for one in element.findall("attributes/attribute")}  # CVAT's
    if rotation := _number(own.get("rotation") or "0", f"{where}: rotation"):
        bbox = around_rotated(bbox, rotation)
    box = {"name": name, "bbox": bbox, "iscrowd": _text(element, "difficult").casefold() in ("1", "true")}
    return box | {"track_id": int(own["track_id"])} if re.fullmatch(r"\d{1,18}", own.get("track_id", "")) else box


def _size(top: Element, path: Path) -> tuple[int, int] | None:
    """LabelImg writes 0 for an image whose size it could not read."""
    width, height = (int(_number(_text(top, f"size/{tag}") or "0", f"{path}: <{tag}>")) for tag in ("width", "height"))
    require_pixels(width, height, path)
    return (width, height) if width > 0 and height > 0 else None


def _number(text: str, where: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise InputError(f"{where} must be a number, not '{text[:80]}'.")


def _text(element: Element, path: str) -> str:
    return (element.findtext(path) or "").strip()
