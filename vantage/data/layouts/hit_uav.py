"""HIT-UAV: almost COCO, with each frame's conditions in its name."""

import re
from functools import partial
from pathlib import Path
from typing import Any

from vantage.data.dataset import Dataset, Official, Record
from vantage.data.layouts import coco
from vantage.data.layouts.coco_entries import read_document
from vantage.data.names import original_stem
from vantage.data.nuisances import WEATHER, Nuisance

CLASSES = ["Person", "Car", "Bicycle", "OtherVehicle"]
NUISANCES = (
    Nuisance("altitude", "altitude_m", ("low", "medium", "high"), (85, 115)),
    Nuisance("view", "pitch_deg", ("bird", "side", "front"), (-75, -45)),
    WEATHER,
)
_DONT_CARE = 4
_BOXES = "annotation"
_OFFICIAL = Official("val", {"train": 2029, "val": 290, "test": 579})
_NAME = re.compile(r"([01])_(\d+)_(\d+)_\d+_\d+")
_UNMISTAKABLE_NAME = re.compile(r"([01])_([6-9]0|1[0-3]0)_([3-9]0)_[01]_\d{5}$")  # outside its dataset's folder


def read(root: Path) -> Dataset | None:
    base = root / "normal_json" if (root / "normal_json").is_dir() else root
    paths = {
        split: path for split in ("train", "val", "test") if (path := base / f"annotations/{split}.json").is_file()
    }
    if not paths:
        return None
    if _BOXES not in read_document(next(iter(paths.values()))):
        return None
    splits = {split: partial(_records, path, base / split) for split, path in paths.items()}
    return Dataset(
        root,
        "HIT-UAV",
        CLASSES,
        range(len(CLASSES)),
        dict(splits),
        NUISANCES,
        other_ids={_DONT_CARE: None},
        official=_OFFICIAL,
    )


def _records(path: Path, folder: Path) -> list[Record]:
    document = read_document(path, _BOXES)
    with coco.understanding(path):
        images = [image | {"file_name": image["filename"]} for image in document["images"]]
        document |= {"images": images, "annotations": document[_BOXES]}
    records = coco.to_records(path, document, folder, CLASSES, ignored="DontCare")
    for record, image in zip(records, images, strict=True):
        record["group"] = str(image["date_captured"]) if image.get("date_captured") else None
        record["conditions"] |= conditions_in_name(Path(record["file_name"]), _NAME)
    return records


def conditions_in_name(path: Path, pattern: re.Pattern[str] = _UNMISTAKABLE_NAME) -> dict[str, Any]:
    """Nothing, unless the name is one of HIT-UAV's."""
    if not (match := pattern.match(original_stem(path.name))):
        return {}
    night, altitude, below_horizon = map(int, match.groups())
    return {"altitude_m": float(altitude), "pitch_deg": -float(below_horizon), "light": "night" if night else "day"}
