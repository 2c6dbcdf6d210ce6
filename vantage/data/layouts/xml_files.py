"""XML files of labels, parsed within limits."""

import math
import re
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from vantage.errors import InputError
from vantage.limits import MAX_BOXES, require_pixels, require_size

_MAX_TAGS = 100 * MAX_BOXES  # parsed, each takes some twenty times its bytes


class _NoDoctype(ElementTree.TreeBuilder):
    def doctype(self, name: str, pubid: str, system: str) -> None:
        raise ValueError("it has a DOCTYPE, whose entities could unfold without end")


class XmlFile:
    def __init__(self, path: Path, limit: int) -> None:
        require_size(path, limit)
        self.path, self._data = path, path.read_bytes()
        self._places: dict[Element, str] = {}
        if self._data.count(b"<") > _MAX_TAGS:
            raise InputError(f"{path} has more XML tags than the limit of {_MAX_TAGS:,}.")
        try:
            self.top = ElementTree.fromstring(self._data, ElementTree.XMLParser(target=_NoDoctype()))
        except (ElementTree.ParseError, ValueError, LookupError) as error:
            raise InputError(f"{path}: not valid XML: {error}") from None

    def place(self, element: Element) -> str:
        """The file and the line. ElementTree keeps no line numbers, so the tags of that name are counted."""
        if element not in self._places:
            alike, lines, line, end = list(self.top.iter(element.tag)), [], 1, 0
            for tag in re.finditer(rb"<%b[\s/>]" % re.escape(element.tag.encode()), self._data):
                lines.append(line := line + self._data.count(b"\n", end, end := tag.start()))
            for index, one in enumerate(alike):
                self._places[one] = f"line {lines[index]}" if len(lines) == len(alike) else f"{one.tag} {index + 1}"
        return f"{self.path}, {self._places[element]}"


def text(element: Element, path: str) -> str:
    return (element.findtext(path) or "").strip()


def number(written: str, where: str) -> float:
    try:
        if math.isfinite(value := float(written)):
            return value
    except ValueError:
        pass
    raise InputError(f"{where} must be a number, not '{written[:80]}'.")


def stated_size(width: str, height: str, where: object) -> tuple[int, int] | None:
    """LabelImg writes 0 for an image whose size it could not read."""
    wide, high = int(number(width or "0", f"{where}: <width>")), int(number(height or "0", f"{where}: <height>"))
    require_pixels(wide, high, where)
    return (wide, high) if wide > 0 and high > 0 else None
