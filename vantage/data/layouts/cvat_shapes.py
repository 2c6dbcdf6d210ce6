"""One shape of a CVAT XML file, as an upright box."""

import math
import re
from xml.etree.ElementTree import Element

from vantage.data.annotations import Box, around_rotated
from vantage.data.layouts.coco_outlines import around_outline
from vantage.data.layouts.xml_files import number
from vantage.errors import InputError

AREAS = ("box", "polygon", "ellipse", "mask")  # points, lines, cuboids, skeletons and tags outline nothing

_CROWD_FLAGS = ("ignored", "difficult", "is_crowd")  # the attributes that CVAT's MOT, VOC and COCO exports go by


def read_shape(shape: Element, track: Element | None = None) -> Box:
    """A named box. A track holds the label and the id of its shapes."""
    if not (name := (shape if track is None else track).get("label", "").strip()):
        raise InputError(f"the {shape.tag} has no label.")
    own = {one.get("name"): (one.text or "").strip() for one in shape.findall("attribute")}
    bbox = [round(value, 3) for value in _around(shape)]
    box = {"name": name, "bbox": bbox, "iscrowd": any(is_set(own.get(flag, "")) for flag in _CROWD_FLAGS)}
    id_ = own.get("track_id", "") if track is None else track.get("id", "")
    return box | {"track_id": int(id_)} if re.fullmatch(r"\d{1,18}", id_) else box


def is_set(flag: str) -> bool:
    return flag.strip().casefold() in ("1", "true")


def _around(shape: Element) -> list[float]:
    def values(*names: str) -> list[float]:
        return [number(shape.get(name, ""), name) for name in names]

    def listed(name: str) -> list[float]:
        return [number(value, f"each of {name}") for value in re.split("[,;]", shape.get(name, ""))]

    rotation = number(shape.get("rotation") or "0", "rotation")
    match shape.tag:
        case "box":
            left, top, right, bottom = values("xtl", "ytl", "xbr", "ybr")
            return around_rotated([left, top, right - left, bottom - top], rotation)
        case "ellipse":
            x, y, across, down = values("cx", "cy", "rx", "ry")
            cos, sin = math.cos(math.radians(rotation)), math.sin(math.radians(rotation))
            wide, high = math.hypot(across * cos, down * sin), math.hypot(across * sin, down * cos)
            return [x - wide, y - high, 2 * wide, 2 * high]
        case "mask":
            (left, top, width, height), runs = values("left", "top", "width", "height"), listed("rle")
            if not (0 < width < 2**31 and 0 < height < 2**31 and min(runs) >= 0 and sum(runs) <= width * height):
                raise InputError("the mask's runs do not fit its width and height.")
            # CVAT's runs go along the rows and COCO's down the columns, so the axes swap.
            y, x, high, wide = around_outline({"size": [math.ceil(width), height], "counts": runs})
            return [left + x, top + y, wide, high]
    if len(points := listed("points")) % 2:
        raise InputError("points must be pairs of x and y.")
    return around_outline(points)
