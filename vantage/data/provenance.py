"""Which frames and groups a model has trained on, by digest, so that a score on them can say so."""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from vantage.data.dataset import MASK, Record
from vantage.data.folder import open_dataset
from vantage.data.names import source_image
from vantage.errors import InputError, abridge
from vantage.files import digest, read_json, write_text

FILE_NAME = "trained_on.json"
_DIGEST = "digest"


@dataclass(frozen=True)
class TrainedOn:
    """Digests of the images' bytes, and of their groups' names. It is empty for a model that does not say."""

    frames: frozenset[str] = frozenset()
    groups: frozenset[str] = frozenset()

    @classmethod
    def of(cls, records: Sequence[Record]) -> Self:
        groups = {name for record in records for name in _kin(record)}
        return cls(frozenset(filter(None, frame_digests(records))), frozenset(map(_text_digest, groups)))

    @classmethod
    def from_json(cls, stored: Any, source: object) -> Self:
        try:
            return cls(*(frozenset(map(str, stored[key])) for key in ("frames", "groups"))) if stored else cls()
        except KeyError, TypeError:
            raise InputError(f"{source} is damaged: it does not list the training frames and groups.") from None

    @classmethod
    def from_config(cls, config: Mapping[str, Any] | None) -> Self:
        """For a model that holds no digests: its training splits as they are now, if they are still there."""
        datasets, records = (config or {}).get("DATASETS", {}), []
        for folder, _, split in (str(name).rpartition(":") for name in datasets.get("TRAIN", ())):
            with contextlib.suppress(InputError):
                dataset = folder and open_dataset(folder, group_by=datasets.get("GROUP_BY", ""), warn=lambda _: None)
                records += dataset.records(split) if dataset else []
        return cls.of(records)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """What `write` left beside a model's predictions."""
        return cls.from_json(read_json(path), path) if (path := folder / FILE_NAME).is_file() else cls()

    def write(self, folder: Path) -> None:
        if self:
            write_text(folder / FILE_NAME, json.dumps(self.to_json()))

    def __bool__(self) -> bool:
        return bool(self.frames)

    def to_json(self) -> dict[str, list[str]]:
        return {"frames": sorted(self.frames), "groups": sorted(self.groups)}

    def __or__(self, other: Self) -> Self:
        return type(self)(self.frames | other.frames, self.groups | other.groups)

    def leaks(self, records: Sequence[Record]) -> list[str]:
        """What to say beside a score on these frames. An image that is not there is judged by its group alone."""
        if not self:
            return []
        seen = [one in self.frames for one in frame_digests(records)]
        # A group that holds a training frame is known, whatever it is called here.
        groups = {name for record, is_seen in zip(records, seen, strict=True) if is_seen for name in _kin(record)}
        groups |= {name for name in {n for r in records for n in _kin(r)} if _text_digest(name) in self.groups}
        others = [record for record, is_seen in zip(records, seen, strict=True) if not is_seen]
        related = [record for record in others if not groups.isdisjoint(_kin(record))]
        names = sorted({name for record in related for name in _kin(record)} & groups)
        texts = []
        if any(seen):
            texts.append(
                f"leak: the model trained on {sum(seen)} of these {len(seen)} frames, so the scores flatter it."
            )
        if related:
            texts.append(
                f"leak: {len(related)} of these {len(seen)} frames are from groups that the model trained on "
                f"({abridge(names, 3)}), so the scores flatter it. `vantage split` keeps groups whole."
            )
        if unknown := sum(record["group"] is None and groups.isdisjoint(_kin(record)) for record in others):
            texts.append(
                f"{unknown} of these {len(seen)} frames have no group, so they may be from the training flights. "
                "Name each frame's flight in the group column of conditions.csv."
            )
        return texts


def frame_digests(records: Sequence[Record]) -> list[str | None]:
    """None where the image cannot be read. Each is worked out once, and kept in its record."""
    pending = [record for record in records if _DIGEST not in record]
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        for record, found in zip(pending, pool.map(_file_digest, [r["file_name"] for r in pending]), strict=True):
            record[_DIGEST] = found
    return [record[_DIGEST] for record in records]


def label_digests(records: Sequence[Record]) -> dict[str, str]:
    """For each frame's digest, one of all that the dataset says about that frame."""
    labels: dict[str, str] = {}
    for frame, record in zip(map(str, frame_digests(records)), records, strict=True):
        mask = (_file_digest(record[MASK]), record["mask_code"]) if MASK in record else None
        facts = record["annotations"].rows.tobytes(), record["ignore_regions"], sorted(record["conditions"].items())
        labels[frame] = _text_digest(repr((facts, mask, labels.get(frame))))
    return labels


def changes(before: dict[str, str], after: dict[str, str]) -> str:
    """How two `label_digests` differ, in words. Empty if they do not."""
    counts = {
        "added": len(after.keys() - before.keys()),
        "removed": len(before.keys() - after.keys()),
        "with other labels or conditions": sum(before[frame] != after[frame] for frame in before.keys() & after.keys()),
    }
    return ", ".join(f"{count} frame{'s' * (count > 1)} {what}" for what, count in counts.items() if count)


def _kin(record: Record) -> Iterator[str]:
    """Its group; and for one of Roboflow's augmented copies, the image that they were all made from."""
    if record["group"] is not None:
        yield str(record["group"])
    if (source := source_image(record["file_name"])) != record["file_name"]:
        yield f"copies of {source}"


def _file_digest(path: str) -> str | None:
    return digest(path) if os.path.isfile(path) and os.access(path, os.R_OK) else None


def _text_digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text.casefold())).hexdigest()[:16]
