"""Frames that have conditions and that nobody has labelled."""

from collections.abc import Sequence
from pathlib import Path

from vantage.data.dataset import Record, new_record
from vantage.data.resolving import Resolver, Stated
from vantage.errors import InputError
from vantage.media.images import find_images, image_size

UNLABELLED = "is_unlabelled"  # set in such a record


def unlabelled_records(folders: Sequence[str]) -> list[Record]:
    """Each is one region to ignore, so that nothing in it is taken for background."""
    records = []
    for folder in (Path(str(name)).expanduser().resolve() for name in folders):
        if not (paths := find_images(folder) if folder.is_dir() else []):
            raise InputError(f"DATASETS.UNLABELLED: {folder} holds no images. `vantage extract` makes some.")
        resolver = Resolver(paths, Stated())
        for path in paths:
            width, height = image_size(path)
            own = {"conditions": resolver.of_image(path), "ignore_regions": [[0, 0, width, height]], UNLABELLED: True}
            records.append(new_record(path, str(path)) | own | {"width": width, "height": height})
    return records
