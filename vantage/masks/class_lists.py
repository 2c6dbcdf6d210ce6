"""classes.txt and its kin: the names, indices and colours of a mask dataset's classes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from vantage.errors import InputError
from vantage.files import read_text, write_text
from vantage.masks.codes import NAMED_CODES, MaskCode
from vantage.masks.pictures import UNLABELLED
from vantage.tables import read_table

CLASS_FILES = ("classes.txt", "labelmap.txt", "classes.csv", "class_dict.csv", "label_colors.txt")
_VOID_NAMES = ("void", "unlabelled", "unlabeled", "ignore", "ignored", "__ignore__")
_LABELMAP_LINE = re.compile(r"([^:#][^:]*):((?:\d+, ?\d+, ?\d+)?):[^:]*:[^:]*")  # CVAT's name:colour:parts:actions
_VOC_OUTLINE = 0xE0E0C0  # Pascal VOC draws it round each object, and lists it nowhere
_WORD = r'[^\s,;:="()\[\]]+'
_COLUMNS = {
    "name": r"(class|label|category)?[ _]?names?|class(es)?|labels?|category",
    "index": r"(class|label|pixel)?[ _]?(id|index|value)",
    "colour": r"colou?r|rgb|hex",
    **{colour[0]: f"{colour[0]}|{colour}" for colour in ("red", "green", "blue")},
}


@dataclass(frozen=True)
class _Entry:
    line: int
    index: int | None
    name: str
    colour: int | None


def find_code(*folders: Path) -> MaskCode | None:
    """From the first of those folders that has a list."""
    found = (path for folder in folders for name in CLASS_FILES for path in folder.glob(name, case_sensitive=False))
    return next((read_code(path) for path in found), None)


def labelmap_names(folder: Path) -> list[str]:
    """The classes in CVAT's labelmap.txt, if the folder has one."""
    lines = read_text(path).splitlines() if (path := folder / "labelmap.txt").is_file() else []
    return [match[1] for line in lines if (match := _LABELMAP_LINE.fullmatch(line.strip()))]


def write_classes(folder: Path, classes: Sequence[str]) -> None:
    write_text(folder / CLASS_FILES[0], "".join(f"{label} {name}\n" for label, name in enumerate(classes)))


def read_code(source: str | Path) -> MaskCode:
    """One of NAMED_CODES; or a file that holds such a name, a table, or one class a line: [index] name [colour]."""
    if not (path := Path(source)).is_file():
        return _named(str(source), f"There is no file {source}. Name a classes.txt, or one of")
    lines = [(number, line.strip(' \t,;"')) for number, line in enumerate(read_text(path).splitlines(), 1)]
    lines = [(number, line) for number, line in lines if line and not re.match(r"#(?![0-9a-fA-F]{6}\b)", line)]
    if len(lines) == 1 and re.match("camvid|cityscapes", lines[0][1], re.IGNORECASE):
        return _named(lines[0][1], f"{source}: say which ids the masks hold, with one of")
    if any(len(roles := _roles(re.split(r"[,;\t|]", line))) > 1 and "name" in roles for _, line in lines[:5]):
        return _code(path, _table_entries(path))
    if lines and len(_roles(lines[0][1].split())) == len(lines[0][1].split()):  # a header without separators
        del lines[0]
    if lines and re.fullmatch(r"(-1\W+)?__ignore__", lines[0][1]):  # LabelMe's list starts at -1
        del lines[0]
    return _code(path, [_line_entry(path, number, line) for number, line in lines])


def _named(name: str, complaint: str) -> MaskCode:
    if code := NAMED_CODES.get(re.sub(r"[\s_]+", "-", name.casefold())):
        return code
    raise InputError(f"{complaint}: {', '.join(NAMED_CODES)}.")


def _roles(header: Sequence[str]) -> dict[str, str]:
    """The column for each of _COLUMNS that a header has."""
    cells = [cell.strip(' "').casefold() for cell in header]
    return {role: cell for cell in reversed(cells) for role, words in _COLUMNS.items() if re.fullmatch(words, cell)}


def _table_entries(path: Path) -> list[_Entry]:
    table = read_table(path, lambda names: "name" in _roles(names) and len(_roles(names)) > 1, "a column of names")
    roles, entries = _roles(table.columns), []
    numbers = {role: table.numbers(roles[role]) for role in ("index", *"rgb") if role in roles}
    for row, name in enumerate(table.texts(roles["name"])):
        values = {role: column[row] for role, column in numbers.items()}
        if not name or not all(value is not None and value in range(256) for value in values.values()):
            table.refuse(row, "a class needs a name, and whole numbers from 0 to 255")
        whole = {role: int(value or 0) for role, value in values.items()}
        colour = int.from_bytes(whole[role] for role in "rgb") if whole.keys() >= set("rgb") else None
        if "colour" in roles:
            colour = _line_entry(path, table.lines[row], f"name {table.texts(roles['colour'])[row]}").colour
        entries.append(_Entry(table.lines[row], whole.get("index"), name, colour))
    return entries


def _line_entry(path: Path, number: int, line: str) -> _Entry:
    where = f"{path}, line {number}"
    if (fields := _LABELMAP_LINE.fullmatch(line)) and fields[2]:
        name = " ".join(word for word in re.findall(_WORD, fields[1]) if word != "-")
        return _Entry(number, None, name, _line_entry(path, number, f"name {fields[2]}").colour)
    if hexadecimal := re.search(r"#([0-9a-fA-F]{6})\b", line):
        line = line.replace(hexadecimal[0], " {} {} {} ".format(*bytes.fromhex(hexadecimal[1])))
    words = [re.sub(r"^(\d+)\.0*$", r"\1", word) for word in re.findall(_WORD, line) if word != "-"]
    named = [place for place, word in enumerate(words) if not word.isdecimal()]
    if not named:
        raise InputError(f"{where}: the class has no name.")
    before, name, after = words[: named[0]], " ".join(words[named[0] : named[-1] + 1]), words[named[-1] + 1 :]
    if len(before) == len(after) == 1:  # an index, and a name that ends in a number
        name, after = f"{name} {after[0]}", []
    if len(after) == 1 and not before and line.endswith(f"{name} {after[0]}"):
        raise InputError(f"{where}: is {after[0]} an index? Write '{after[0]} {name}', or else '{name}_{after[0]}'.")
    numbers = [int(word) for part in sorted((before, after), key=len) for word in part]
    if (
        len(numbers) not in (0, 1, 3, 4)
        or re.search(r"\d+ \d+ \d", name)
        or max(numbers[-3:][len(numbers) == 1 :], default=0) > 255
    ):
        raise InputError(f"{where}: expected a name, with an index, a colour (red green blue) or both.")
    colour = int.from_bytes(numbers[-3:]) if len(numbers) > 1 else None
    return _Entry(number, numbers[0] if len(numbers) in (1, 4) else None, name, colour)


def _code(path: Path, entries: Sequence[_Entry]) -> MaskCode:
    classes = list(dict.fromkeys(entry.name for entry in entries if entry.name.casefold() not in _VOID_NAMES))
    if not 1 < len(classes) < UNLABELLED:
        raise InputError(f"{path} must name from 2 to {UNLABELLED - 1} classes, one a line.")
    values: dict[int, int] = {}
    colours: dict[int, int] = {}
    for place, entry in enumerate(entries):
        if (entry.index is None, entry.colour is None) != (entries[0].index is None, entries[0].colour is None):
            raise InputError(
                f"{path}, lines {entries[0].line} and {entry.line}: give every class its index or colour, or none. "
                "A title needs a # before it."
            )
        label = classes.index(entry.name) if entry.name in classes else UNLABELLED
        for table, key in ((values, place if entry.index is None else entry.index), (colours, entry.colour)):
            if key is not None and table.setdefault(key, label) != label:
                raise InputError(f"{path}, line {entry.line}: another class has the same index or colour.")
    if colours and path.name.casefold() == "labelmap.txt":
        colours.setdefault(_VOC_OUTLINE, UNLABELLED)
    return MaskCode(tuple(classes), {UNLABELLED: UNLABELLED} | values, colours)
