"""A COCO file's annotations, packed as the parser meets them. As dicts they would take five times the file's size."""

import math
import struct
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vantage.data.annotations import Rows, around_rotated
from vantage.data.layouts.coco_outlines import around_outline, outline_digest
from vantage.errors import InputError
from vantage.files import read_json

type Document = dict[str, Any]

_LABEL = [("bbox", "f8", 4), ("image_id", "i4"), ("category_id", "i4"), ("track_id", "i4"), ("iscrowd", "?")]
_ENTRY = np.dtype([*_LABEL, ("id", "i8"), ("digest", "i8")])
_PACKED_LABEL, _PACKED_REST = struct.Struct("=4d3i?"), struct.Struct("=2q")


class Entries:
    """
    Attributes:
        rows: the well-formed annotations. Their image_id, category_id and track_id are places in `values`.
            Those with one digest differ in nothing but their id.
    """

    def __init__(self) -> None:
        self.rows: Rows = np.empty(0, _ENTRY)
        self._places: dict[Any, int] = {None: 0}
        self._malformed: list[Any] = []

    @property
    def values(self) -> list[Any]:
        return list(self._places)

    def used(self, key: str) -> set[str]:
        """As `id_key` spells them."""
        values = self.values
        return {id_key(values[place]) for place in np.unique(self.rows[key]).tolist()}

    def name(self, index: int) -> str:
        return f"annotation {self.rows['id'][index] if self.rows['id'][index] >= 0 else index}"

    def look_up(self, key: str, known: dict[str, int], path: Path) -> NDArray[np.int32]:
        """Each annotation's `known[id_key(annotation[key])]`."""
        found = np.array([known.get(id_key(value), -1) for value in self._places], np.int32)[self.rows[key]]
        for index in np.flatnonzero(found < 0)[:1].tolist():
            value = self.values[self.rows[key][index]]
            raise InputError(f"{path}: {self.name(index)} has {key} {value!r}, which the file does not list.")
        return found

    def copies(self) -> NDArray[np.bool_]:
        """Which annotations only repeat an earlier one."""
        is_copy = np.ones(len(self.rows), bool)
        is_copy[np.unique(self.rows["digest"], return_index=True)[1]] = False
        return is_copy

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
            return self._pack(entry) if "bbox" in entry or "segmentation" in entry else entry
        except InputError, KeyError, TypeError, ValueError, OverflowError:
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
        outline, rotation = entry.get("segmentation") or None, 0
        if outline and not any(box):
            box = around_outline(outline)
        if len(box) != 4 or not math.isfinite(sum(box)):
            raise InputError(f"has bbox {entry.get('bbox')}; expected [left, top, width, height].")
        track = entry.get("track_id")
        if isinstance(attributes := entry.get("attributes"), dict):
            track = attributes.get("track_id") if track is None else track
            if rotation := attributes.get("rotation") or 0:
                box = around_rotated(box, rotation)
        id_ = entry.get("id")
        label = _PACKED_LABEL.pack(
            *box,
            places.setdefault(entry["image_id"], len(places)),
            places.setdefault(entry["category_id"], len(places)),
            places.setdefault(track, len(places)),
            int(entry.get("iscrowd") or 0),
        )
        # Two shapes may have one box.
        digest = hash((label, rotation, outline and outline_digest(outline)))
        return label + _PACKED_REST.pack(id_ if isinstance(id_, int) and 0 <= id_ < 2**63 else -1, digest)


def id_key(id_: object) -> str:
    """Converters write one id as 7, 7.0 and "7", even within a file."""
    return str(int(id_) if isinstance(id_, float) and id_.is_integer() else id_)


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
