"""A COCO file's annotations, packed as the parser meets them. As dicts they would take five times the file's size."""

import math
import struct
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vantage.data.annotations import Rows
from vantage.errors import InputError
from vantage.files import read_json

type Document = dict[str, Any]

_ENTRY = np.dtype(
    [("bbox", "f8", 4), ("image_id", "i4"), ("category_id", "i4"), ("track_id", "i4"), ("id", "i8"), ("iscrowd", "?")]
)
_PACKED = struct.Struct("=4d3iq?")


class Entries:
    """
    Attributes:
        rows: the well-formed annotations. Their image_id, category_id and track_id are places in `values`.
    """

    def __init__(self) -> None:
        self.rows: Rows = np.empty(0, _ENTRY)
        self._places: dict[Any, int] = {None: 0}
        self._malformed: list[Any] = []

    @property
    def values(self) -> list[Any]:
        return list(self._places)

    def used(self, key: str) -> set[Any]:
        values = self.values
        return {values[place] for place in np.unique(self.rows[key]).tolist()}

    def look_up(self, key: str, known: dict[Any, int], path: Path) -> NDArray[np.int32]:
        """Each annotation's `known[annotation[key]]`."""
        found = np.array([known.get(value, -1) for value in self._places], np.int32)[self.rows[key]]
        for index in np.flatnonzero(found < 0)[:1].tolist():
            row = self.rows[index]
            name, value = row["id"] if row["id"] >= 0 else index, self.values[row[key]]
            raise InputError(f"{path}: annotation {name} has {key} {value!r}, which the file does not list.")
        return found

    def require_well_formed(self, path: Path) -> None:
        """Raises what packing the first bad annotation did."""
        for entry in self._malformed:
            try:
                self._pack(entry)
            except InputError as error:
                raise InputError(f"{path}: annotation {entry.get('id', len(self.rows))} {error}") from None

    def pack(self, entry: dict[str, Any]) -> Any:
        """For the parser, which calls this with every object. No JSON value is `bytes`."""
        try:
            return self._pack(entry) if "bbox" in entry else entry
        except (InputError, KeyError, TypeError, ValueError, OverflowError):
            return entry

    def take(self, entries: Any) -> None:
        packed = bytearray()
        for entry in entries if isinstance(entries, list) else [entries]:
            if not isinstance(entry, bytes):
                self._malformed = [entry]
                break
            packed += entry
        self.rows = np.frombuffer(packed, _ENTRY)

    def _pack(self, entry: dict[str, Any]) -> bytes:
        places, box = self._places, list(map(float, entry.get("bbox") or ()))
        if len(box) != 4 or not math.isfinite(sum(box)):
            raise InputError(f"has bbox {entry.get('bbox')}; expected [left, top, width, height].")
        track = entry.get("track_id")
        if isinstance(attributes := entry.get("attributes"), dict):
            track = attributes.get("track_id") if track is None else track
            if attributes.get("rotation"):
                box = _around_rotated(box, math.radians(attributes["rotation"]))
        id_ = entry.get("id")
        return _PACKED.pack(
            *box,
            places.setdefault(entry["image_id"], len(places)),
            places.setdefault(entry["category_id"], len(places)),
            places.setdefault(track, len(places)),
            id_ if isinstance(id_, int) and 0 <= id_ < 2**63 else -1,
            int(entry.get("iscrowd") or 0),
        )


def read_document(path: Path, key: str = "annotations") -> Document:
    """The file's object, with `Entries` under `key` if it has that. Empty if the file holds no object."""
    entries = Entries()
    document = read_json(path, entries.pack)
    if not isinstance(document, dict):
        return {}
    if key in document:
        entries.take(document[key] or [])
        document[key] = entries
    return document


def _around_rotated(box: list[float], angle: float) -> list[float]:
    """CVAT stores a rotated box upright, with its angle beside it."""
    left, top, width, height = box
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    wide, high = width * cos + height * sin, width * sin + height * cos
    return [round(value, 3) for value in (left + (width - wide) / 2, top + (height - high) / 2, wide, high)]
