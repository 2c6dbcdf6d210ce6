"""What the values or colours in a mask file stand for. Nothing is guessed: a value that fits no class is refused."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image, ImageOps

from vantage.errors import InputError, abridge
from vantage.masks.pictures import UNLABELLED, Mask, stated_classes
from vantage.media.images import open_image

_HIDDEN = -1
_CAMVID = "sky building pole road pavement tree sign fence car pedestrian bicyclist"
_CITYSCAPES = {
    7: "road",
    8: "sidewalk",
    11: "building",
    12: "wall",
    13: "fence",
    17: "pole",
    19: "traffic light",
    20: "traffic sign",
    21: "vegetation",
    22: "terrain",
    23: "sky",
    24: "person",
    25: "rider",
    26: "car",
    27: "truck",
    28: "bus",
    31: "train",
    32: "motorcycle",
    33: "bicycle",
}


@dataclass(frozen=True)
class MaskCode:
    """
    Attributes:
        values, colours: the class of each index, and of each 0xRRGGBB. Either may be UNLABELLED.
        aliases: after classes are merged, the class of each earlier name, casefolded.
    """

    classes: tuple[str, ...]
    values: Mapping[int, int]
    colours: Mapping[int, int]
    aliases: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def numbered(cls, classes: Sequence[str], void: Sequence[int] = (), step: int = 1) -> Self:
        values = dict.fromkeys((*void, UNLABELLED), UNLABELLED) | {step * i: i for i in range(len(classes))}
        return cls(tuple(classes), values, {})

    def renamed(self, classes: Sequence[str], labels: Mapping[int, int]) -> Self:
        """With new classes, given each old one's. Those left out become unlabelled."""
        values, colours = (
            {key: labels.get(label, UNLABELLED) for key, label in table.items()}
            for table in (self.values, self.colours)
        )
        aliases = {name.casefold(): labels.get(label, UNLABELLED) for label, name in enumerate(self.classes)}
        return type(self)(tuple(classes), values, colours, aliases)

    def read(self, path: str | Path) -> Mask:
        with open_image(path) as image:
            if image.format == "JPEG":
                raise InputError(f"{path}: JPEG blurs a mask's values. Export the masks as PNG.")
            ImageOps.exif_transpose(image, in_place=True)
            shown = np.asarray(image.convert("RGBA").getchannel("A")) > 0 if image.has_transparency_data else None
            stored, table, spelling = self._interpret(image, shown, path)
        if shown is None:
            return _look_up(stored, table, path, spelling)
        return _look_up(
            np.where(shown, stored.astype(np.int32), _HIDDEN), {**table, _HIDDEN: UNLABELLED}, path, spelling
        )

    def _interpret(
        self, image: Image.Image, shown: np.ndarray | None, path: str | Path
    ) -> tuple[np.ndarray, Mapping[int, int], str]:
        """The picture as numbers, the table to look them up in, and how to spell one."""
        labels = {name.casefold(): label for label, name in enumerate(self.classes)} | dict(self.aliases)
        own = {value: labels.get(name.casefold()) for value, name in enumerate(stated_classes(image))}
        if table := {value: label for value, label in own.items() if label is not None}:
            return np.asarray(image), table | {UNLABELLED: UNLABELLED}, "{}"
        if image.mode.startswith(("I", "F")) or (len(image.getbands()) < 3 and not self.colours):
            return np.asarray(image.getchannel(0) if image.mode.endswith("A") else image), self.values, "{}"
        # Where the classes have colours, those say more than the order of a palette does.
        red, green, blue = np.asarray(image.convert("RGB")).astype(np.int32).transpose(2, 0, 1)
        packed = red << 16 | green << 8 | blue
        is_listed = np.isin(packed if shown is None else packed[shown], list(self.colours)).all()
        if not is_listed and (red == green).all() and (green == blue).all():
            return red, self.values, "{}"
        if not self.colours:
            raise InputError(f"{path} is in colour. Give each class's colour in classes.txt, such as: road 128 64 128")
        return packed, self.colours, "#{:06x}"


NAMED_CODES = {
    "camvid": MaskCode.numbered(_CAMVID.split(), void=[11]),
    "cityscapes-train-ids": MaskCode.numbered(list(_CITYSCAPES.values())),
    "cityscapes-label-ids": MaskCode(
        tuple(_CITYSCAPES.values()),
        dict.fromkeys((*range(34), UNLABELLED), UNLABELLED) | {id_: label for label, id_ in enumerate(_CITYSCAPES)},
        {},
    ),
}


def code_by_name(path: Path, stated: MaskCode | None) -> MaskCode | None:
    """Cityscapes' file names say which ids they hold, and that beats what was stated for the folder."""
    kind = re.search(r"_(labelids|labeltrainids|trainids)$", path.stem.casefold())
    if not kind or (stated and not is_cityscapes(stated)):
        return stated
    return NAMED_CODES["cityscapes-label-ids" if kind[1] == "labelids" else "cityscapes-train-ids"]


def is_cityscapes(code: MaskCode) -> bool:
    return [name.casefold().replace("_", " ") for name in code.classes] == list(_CITYSCAPES.values())


def _look_up(stored: np.ndarray, table: Mapping[int, int], path: str | Path, spelling: str) -> Mask:
    keys = np.array(sorted(table))
    labels = np.array([table[key] for key in sorted(table)], np.uint8)
    values = np.arange(256) if stored.dtype == np.uint8 else stored
    places = np.searchsorted(keys, values).clip(max=len(keys) - 1)
    found = np.where(keys[places] == values, labels[places], np.int16(-1))
    found = found.take(stored) if stored.dtype == np.uint8 else found
    if found.min() < 0:
        strangers = np.unique(stored[found < 0]).tolist()
        hint = " Cityscapes' label ids go up to 33: for those, state cityscapes-label-ids." * (18 < strangers[-1] <= 33)
        raise InputError(f"{path} holds {abridge(map(spelling.format, strangers))}, which stand for no class.{hint}")
    return found.astype(np.uint8)
