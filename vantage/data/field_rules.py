"""fields.yaml: which of a dataset's own fields hold which conditions.

Each line is `CONDITION: FIELD`. The condition is named as a column of conditions.csv is, and so states unit and sign.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import yaml

from vantage.data.condition_table import ESTIMATED, FILE_COLUMNS
from vantage.errors import InputError
from vantage.files import read_text, read_yaml
from vantage.telemetry.conditions import column_key, reading_of

FILE_NAME = "fields.yaml"
FOCAL_PX, FOCAL_35MM = "focal_px", "focal_35mm"

_POSITION = re.compile(
    r"(?<![a-z])(lat|lon|lng|long)(?![a-z])|latitude|longt?itude|gps|easting|northing|utm|coord|posit"
)
_SPELLINGS = {"m": "met(er|re)s?", "ft": "f(oo|ee)t", "deg": "degrees?", "rad": "radians"}
_FACTOR = re.compile(r"(.+?)\s*\*\s*([-+]?\d*\.?\d+)")


@dataclass(frozen=True)
class Rule:
    """`where` is its file and line. The field's numbers are multiplied by `factor`, if there is one."""

    condition: str
    field: str
    factor: float | None
    where: str


@dataclass(frozen=True)
class FieldRules:
    """`file_column` names the images in the `tables`, where no usual column does."""

    rules: list[Rule]
    tables: list[Path]
    file_column: str


def find_file(root: Path) -> Path | None:
    return next(root.glob("fields.y*ml", case_sensitive=False), None)


def is_position(name: str) -> bool:
    return bool(_POSITION.search(re.sub("(?<=[a-z])(?=[A-Z])", "_", name).casefold()))


def last_name(field: str) -> str:
    """`meta.Height (m)` is `height_m`."""
    return column_key(field.rpartition(".")[2])


def unit_in(name: str) -> str | None:
    """The unit in a standard condition's name, in its shortest spelling."""
    unit = reading.unit if (reading := reading_of(name)) else ""
    return next((short for short, spelt in _SPELLINGS.items() if re.fullmatch(spelt, unit)), unit) or None


def read_rules(path: Path) -> FieldRules:
    """A condition may have several lines, so the file is read as nodes: a mapping would keep only the last."""
    read_yaml(path)  # for its limits and messages
    top = yaml.compose(read_text(path), yaml.SafeLoader)
    rules, tables, file_column = [], [], ""
    for key, value in top.value if isinstance(top, yaml.MappingNode) else ():
        where, name = f"{path}, line {key.start_mark.line + 1}", column_key(str(key.value))
        for one in (value.value if isinstance(value, yaml.SequenceNode) else None) or [value]:
            if not (name and isinstance(one, yaml.ScalarNode) and (text := one.value.strip())):
                raise InputError(f"{where}: expected a condition and its field, such as `altitude_m: meta.height`.")
            if name == "table":
                if not (table := path.parent / text.replace("\\", "/")).is_file():
                    raise InputError(f"{where}: there is no file {table}.")
                tables.append(table)
            elif name in FILE_COLUMNS:
                file_column = text
            else:
                rules.append(_rule(name, text, where))
    return FieldRules(rules, tables, file_column)


def _rule(condition: str, text: str, where: str) -> Rule:
    scaled = _FACTOR.fullmatch(text)
    rule = Rule(condition, scaled[1] if scaled else text, float(scaled[2]) if scaled else None, where)
    reading = reading_of(condition)
    is_height = reading and re.fullmatch("z|up|down|.*(alt|height).*", last_name(rule.field))  # as `position.z` is
    if is_position(condition) or (is_position(rule.field) and not is_height):
        raise InputError(f"{where}: {rule.field} would be a position, and reports must not give away where you fly.")
    if condition == ESTIMATED:
        raise InputError(f"{where}: `{ESTIMATED}` is no condition. Choose another name.")
    if reading and not reading.unit:
        raise InputError(f"{where}: `{condition}` states no unit. Write it like altitude_m, altitude_ft or pitch_deg.")
    own = unit_in(last_name(rule.field))
    if reading and rule.factor is None and own not in (None, unit_in(condition)):
        raise InputError(f"{where}: {condition} and {rule.field} name different units. State the field's own.")
    return rule
