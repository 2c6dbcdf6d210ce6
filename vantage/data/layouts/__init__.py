"""One module a dataset layout. Each has `read(root)`, which returns None if the folder is not in its layout."""

from pathlib import Path

from vantage.data.dataset import Dataset
from vantage.data.layouts import (
    coco,
    cvat,
    dota,
    hit_uav,
    masks,
    mot,
    uavdt,
    unread,
    visdrone,
    visdrone_video,
    voc,
    yolo,
)
from vantage.errors import InputError
from vantage.media.images import passed_over

# A folder that holds the same labels in two layouts is read as the earlier one.
_LAYOUTS = (uavdt, visdrone, hit_uav, coco, masks, yolo, voc, cvat, mot, visdrone_video, dota)


def read_layout(root: Path) -> Dataset:
    if not root.is_dir():
        raise InputError(f"{root} is not a folder.")
    for layout in _LAYOUTS:
        dataset: Dataset | None = layout.read(root)
        if dataset:
            if not dataset.classes:
                raise InputError(f"{root} names no classes.")
            if not dataset.official and layout is not coco:  # their annotations list their images
                dataset.notes.extend(filter(None, [passed_over(root)]))
            return dataset
    unread.refuse_any(root)
    raise InputError(
        f"{root} is not in a layout that Vantage reads "
        "(COCO, YOLO, Pascal VOC, CVAT XML, MOTChallenge, DOTA, HIT-UAV, UAVDT, VisDrone; images and masks). "
        "datasets/README.md shows each one."
    )
