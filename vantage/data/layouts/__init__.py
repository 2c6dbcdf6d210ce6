"""One module a dataset layout. Each has `read(root)`, which returns None if the folder is not in its layout."""

from pathlib import Path

from vantage.data.dataset import Dataset
from vantage.data.layouts import coco, hit_uav, masks, uavdt, unread, visdrone, voc, yolo
from vantage.errors import InputError
from vantage.media.images import passed_over

_READERS = (uavdt.read, visdrone.read, hit_uav.read, coco.read, masks.read, yolo.read, voc.read)


def read_layout(root: Path) -> Dataset:
    if not root.is_dir():
        raise InputError(f"{root} is not a folder.")
    for read in _READERS:
        if dataset := read(root):
            if not dataset.classes:
                raise InputError(f"{root} names no classes.")
            if not dataset.official and read is not coco.read:  # their annotations list their images
                dataset.notes.extend(filter(None, [passed_over(root)]))
            return dataset
    unread.refuse_any(root)
    raise InputError(
        f"{root} is not in a layout that Vantage reads "
        "(COCO, YOLO, Pascal VOC, HIT-UAV, UAVDT, VisDrone; images and masks). datasets/README.md shows each one."
    )
