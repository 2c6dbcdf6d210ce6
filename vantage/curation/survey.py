"""What a dataset holds, and what is wrong with it: the work of `vantage check`."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vantage.curation.checks import annotation_warnings
from vantage.curation.mask_checks import mask_warnings
from vantage.data.annotations import all_boxes
from vantage.data.classes import ClassMap
from vantage.data.dataset import MASK, Record, labelled_size
from vantage.data.field_hints import field_hints
from vantage.data.folder import all_frames, open_dataset
from vantage.data.nuisances import UNKNOWN, Nuisance
from vantage.errors import InputError, abridge
from vantage.media.images import verify_image
from vantage.terminal import print_table, track

_PERCENTILES = {"min": 0, "p5": 5, "median": 50, "p95": 95, "max": 100}


def survey(
    root: Path, classes: ClassMap | None = None, nuisances: Mapping[str, Any] | None = None, group_by: str = ""
) -> dict[str, Any]:
    """Count, and run every check, decoding each image once. `nuisances` is as the config's NUISANCES."""
    warnings: list[str] = []
    dataset = open_dataset(root, classes, group_by, keep_fields=True, warn=warnings.append)
    splits = {split: dataset.records(split) for split in dataset.splits}
    fitted = dataset.fitted_nuisances(nuisances or {}, "train" if "train" in splits else next(iter(splits)))
    mask_pixels = _decode(all_frames(dataset), len(dataset.classes), warnings)
    warnings += filter(None, (dataset.incomplete(split) for split in splits))
    warnings += annotation_warnings(splits, [] if dataset.has_masks else dataset.classes, fitted)
    for nuisance in fitted if "train" in splits and not dataset.has_masks else ():
        if lack := nuisance.lack(record["conditions"] for record in splits["train"]):
            warnings.append(f"train: the nuisance '{nuisance.name}' {lack}, so no adversary can train on it.")
    warnings += field_hints(dataset.root, all_frames(dataset))
    counts = {split: _count(records, dataset.classes, fitted) for split, records in splits.items()}
    for split, records in splits.items() if dataset.has_masks else ():
        kept = {key: counts[split][key] for key in ("images", "groups", "conditions")}
        counts[split] = kept | {"masks": sum(MASK in record for record in records)}
        own = [mask_pixels.get(record["file_name"]) for record in records if MASK in record]
        if len(readable := [one for one in own if one is not None]) == len(own):  # a bad mask is named above
            pixels = sum(readable, np.zeros(len(dataset.classes), np.int64))
            counts[split]["pixels"] = dict(zip(dataset.classes, pixels.tolist(), strict=False))
            warnings += [f"{split}: {text}" for text in mask_warnings(records, pixels, dataset.classes)]
    return {"layout": dataset.layout, "splits": counts, "warnings": warnings}


def print_survey(report: dict[str, Any]) -> None:
    splits = list(report["splits"].values())

    def row(name: str, *keys: str) -> list[str]:
        cells = splits
        for key in keys:
            cells = [cell.get(key, {}) for cell in cells]
        return [name, *("-" if cell == {} else str(cell) for cell in cells)]

    def keys(*path: str) -> list[str]:
        nodes = splits
        for key in path:
            nodes = [node.get(key, {}) for node in nodes]
        return list(dict.fromkeys(key for node in nodes for key in node))

    sections = [
        [row(key.replace("_", " "), key) for key in keys() if isinstance(splits[0].get(key), int)],
        [row(f"{name} boxes", "classes", name) for name in keys("classes")],
        [row(f"{name} pixels", "pixels", name) for name in keys("pixels")],
        [row(f"box side in pixels, {name}", "box_size", name) for name in keys("box_size")],
        *(
            [row(f"{nuisance}: {name}", "conditions", nuisance, name) for name in keys("conditions", nuisance)]
            for nuisance in keys("conditions")
        ),
    ]
    print_table(f"{report['layout']} dataset", ["", *report["splits"]], sections)
    print("\n".join(f"warning: {warning}" for warning in report["warnings"]) or "Nothing is wrong.")


def _count(records: Sequence[Record], classes: Sequence[str], nuisances: Sequence[Nuisance]) -> dict[str, Any]:
    _, boxes = all_boxes(records, crowds=False)
    labels = np.bincount(boxes["category_id"], minlength=len(classes)).tolist()
    sides = np.sqrt(boxes["bbox"][:, 2:].clip(min=0).prod(axis=1))
    conditions = {}
    for nuisance in (nuisance.including(record["conditions"] for record in records) for nuisance in nuisances):
        members = Counter(label for record in records for label in nuisance.members(record["conditions"]) or [UNKNOWN])
        if members.keys() - {UNKNOWN}:
            conditions[nuisance.name] = {name: members[label] for label, name in enumerate(nuisance.classes)}
            conditions[nuisance.name] |= {"unknown": members[UNKNOWN]} if members[UNKNOWN] else {}
    return {
        "images": len(records),
        "empty_images": sum(not record["annotations"] for record in records),
        "groups": len({record["group"] for record in records} - {None}),
        "boxes": len(boxes),
        "ignore_regions": sum(len(record["ignore_regions"]) + len(record["annotations"]) for record in records)
        - len(boxes),
        "classes": {name: labels[label] for label, name in enumerate(classes)},
        "box_size": {
            name: round(float(np.percentile(sides, at)), 1) for name, at in _PERCENTILES.items() if len(sides)
        },
        "conditions": conditions,
    }


def _decode(records: Sequence[Record], class_count: int, warnings: list[str]) -> dict[str, NDArray[np.int64]]:
    """Warn of the files that cannot be used. Returns the pixels of each class in each image's mask."""
    pixels = {}

    def fault(record: Record) -> str | None:
        try:
            if MASK in record:
                mask = record["mask_code"].read(record[MASK])
                pixels[record["file_name"]] = np.bincount(mask.ravel(), minlength=class_count)[:class_count].copy()
            verify_image(record["file_name"], labelled_size(record))
        except InputError as error:
            return str(error).rstrip(".")
        return None

    present = [record for record in records if os.path.isfile(record["file_name"])]
    if missing := sorted({record["file_name"] for record in records} - {record["file_name"] for record in present}):
        warnings.append(f"{len(missing)} of {len(records)} images are missing: {abridge(missing)}.")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        if faults := list(filter(None, track(pool.map(fault, present), "image", len(present)))):
            warnings.append(f"{len(faults)} images or masks are unreadable or of the wrong size: {abridge(faults)}.")
    return pixels
