"""What the values or colours in a mask file stand for. Nothing is guessed: a value that fits no class is refused."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image, ImageOps

from vantage.errors import InputError, abridge
from vantage.files import read_text, write_text
from vantage.media.images import open_image
from vantage.media.masks import UNLABELLED, Mask

CLASS_FILES = ("classes.txt", "labelmap.txt", "classes.csv", "class_dict.csv", "label_colors.txt")
_VOID_NAMES = ("void", "unlabelled", "unlabeled", "ignore", "__ignore__")
_HEADER = re.compile(r"(class|label|name|id|index|value)\w*([ _](name|id))?([,;\t]\s*[a-z_ ]+)+", re.IGNORECASE)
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
    """

    classes: tuple[str, ...]
    values: Mapping[int, int]
    colours: Mapping[int, int]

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
        return replace(self, classes=tuple(classes), values=values, colours=colours)

    def read(self, path: str | Path) -> Mask:
        with open_image(path) as image:
            if image.format == "JPEG":
                raise InputError(f"{path}: JPEG blurs a mask's values. Export the masks as PNG.")
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode in ("P", "1") and self.colours:  # the colours say more than the order of a palette
                return self._by_colour(image, path)
            if len(image.getbands()) < 3:
                return _look_up(np.asarray(image.getchannel(0) if image.mode == "LA" else image), self.values, path)
            return self._by_colour(image, path)

    def _by_colour(self, image: Image.Image, path: str | Path) -> Mask:
        red, green, blue, alpha = np.asarray(image.convert("RGBA")).astype(np.int32).transpose(2, 0, 1)
        packed, shown = red << 16 | green << 8 | blue, alpha > 0
        is_grey = (red == green).all() and (green == blue).all()
        if is_grey and not np.isin(packed[shown], list(self.colours)).all():
            return _look_up(np.where(shown, red, -1), {**self.values, -1: UNLABELLED}, path)
        if not self.colours:
            raise InputError(f"{path} is in colour. Give each class's colour in classes.txt, such as: road 128 64 128")
        return _look_up(np.where(shown, packed, -1), {**self.colours, -1: UNLABELLED}, path, "#{:06x}")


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


def find_code(*folders: Path) -> MaskCode | None:
    found = (path for folder in folders for name in CLASS_FILES for path in folder.glob(name, case_sensitive=False))
    return next((read_code(path) for path in found), None)


def read_code(source: str | Path) -> MaskCode:
    """One of NAMED_CODES, or a file that holds such a name, or one class a line: [index] name [colour]."""
    if not Path(source).is_file():
        return _named(str(source), f"There is no file {source}. Name a classes.txt, or one of")
    lines = [(number, line.strip(' \t,;"')) for number, line in enumerate(read_text(Path(source)).splitlines(), 1)]
    lines = [(number, line) for number, line in lines if line and not re.match(r"#(?![0-9a-fA-F]{6}\b)", line)]
    if lines and _HEADER.fullmatch(lines[0][1].replace('"', "")):
        del lines[0]
    if len(lines) == 1 and re.match("camvid|cityscapes", lines[0][1], re.IGNORECASE):
        return _named(lines[0][1], f"{source}: say which ids the masks hold, with one of")
    entries = [_entry(line, f"{source}, line {number}") for number, line in lines]
    if len({(value is None, colour is None) for value, _, colour in entries}) > 1:
        raise InputError(f"{source}: give every class its index or colour, or none. A title needs a # before it.")
    classes = list(dict.fromkeys(name for _, name, _ in entries if name.casefold() not in _VOID_NAMES))
    if not 1 < len(classes) < UNLABELLED:
        raise InputError(f"{source} must name from 2 to {UNLABELLED - 1} classes, one a line.")
    values: dict[int, int] = {}
    colours: dict[int, int] = {}
    for place, (value, name, colour) in enumerate(entries):
        label = classes.index(name) if name in classes else UNLABELLED
        for table, key in ((values, place if value is None else value), (colours, colour)):
            if key is not None and table.setdefault(key, label) != label:
                raise InputError(f"{source}, line {lines[place][0]}: another class has the same index or colour.")
    return MaskCode(tuple(classes), {UNLABELLED: UNLABELLED} | values, colours)


def write_classes(folder: Path, classes: Sequence[str]) -> None:
    write_text(folder / CLASS_FILES[0], "".join(f"{label} {name}\n" for label, name in enumerate(classes)))


def _named(name: str, complaint: str) -> MaskCode:
    if code := NAMED_CODES.get(re.sub(r"[\s_]+", "-", name.casefold())):
        return code
    raise InputError(f"{complaint}: {', '.join(NAMED_CODES)}.")


def _entry(line: str, where: str) -> tuple[int | None, str, int | None]:
    """A line's index, name and colour."""
    if hexadecimal := re.search(r"#([0-9a-fA-F]{6})\b", line):
        line = line.replace(hexadecimal[0], " {} {} {} ".format(*bytes.fromhex(hexadecimal[1])))
    words = re.findall(r'[^\s,;:"()\[\]]+', line)
    named = [place for place, word in enumerate(words) if not word.isdecimal()]
    if not named:
        raise InputError(f"{where}: the class has no name.")
    before, name, after = words[: named[0]], " ".join(words[named[0] : named[-1] + 1]), words[named[-1] + 1 :]
    if len(before) == len(after) == 1:  # an index, and a name that ends in a number
        name, after = f"{name} {after[0]}", []
    if len(after) == 1 and not before and line.endswith(f"{name} {after[0]}"):
        raise InputError(f"{where}: is {after[0]} an index? Write '{after[0]} {name}', or else '{name}_{after[0]}'.")
    numbers = [int(word) for part in sorted((before, after), key=len) for word in part]
    if len(numbers) not in (0, 1, 3, 4) or max(numbers[-3:] if len(numbers) > 1 else [0]) > 255:
        raise InputError(f"{where}: expected a name, with an index, a colour (red green blue) or both.")
    colour = int.from_bytes(numbers[-3:]) if len(numbers) > 1 else None
    return numbers[0] if len(numbers) in (1, 4) else None, name, colour


def _look_up(stored: np.ndarray, table: Mapping[int, int], path: str | Path, spelling: str = "{}") -> Mask:
    keys = np.array(sorted(table))
    labels = np.array([table[key] for key in keys], np.uint8)
    values = np.arange(256) if stored.dtype == np.uint8 else stored
    places = np.searchsorted(keys, values).clip(max=len(keys) - 1)
    found = np.where(keys[places] == values, labels[places], np.int16(-1))
    found = found.take(stored) if stored.dtype == np.uint8 else found
    if found.min() < 0:
        strangers = np.unique(stored[found < 0]).tolist()
        hint = " Cityscapes' label ids go up to 33: for those, state cityscapes-label-ids." * (18 < strangers[-1] <= 33)
        raise InputError(f"{path} holds {abridge(map(spelling.format, strangers))}, which stand for no class.{hint}")
    return found.astype(np.uint8)
