"""Conditions from a dataset's own fields: those on a COCO file's images, and the columns of any table."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NoReturn

from vantage.data.condition_table import FILE_COLUMNS, apply_rows, known_values, named_rows
from vantage.data.dataset import FIELDS, Record, labelled_size, new_record
from vantage.data.field_rules import FOCAL_35MM, FOCAL_PX, FieldRules, Rule, is_position
from vantage.errors import InputError, suggest
from vantage.media.images import image_size
from vantage.tables import Table, read_table
from vantage.telemetry.conditions import Conditions, column_key
from vantage.telemetry.lens import field_of_view, film_width_mm

_IMAGE_COLUMNS = (*FILE_COLUMNS, "image", "image_name", "imagename", "sourcefile", "path", "photo", "name")
_COORDINATES = re.compile(r"\d\.\d{4,}\D{1,20}\d{1,3}\.\d{4}|\d ?(°|deg) ?\d+['\u2032]")
_MAX_DEPTH = 8


@dataclass(frozen=True)
class _Entries(Table):
    """Entries of JSON files, which have no lines to name. `places` names each one's file and image."""

    places: Sequence[str] = field(default=(), kw_only=True)

    def refuse(self, row: int, cause: str) -> NoReturn:
        raise InputError(f"{self.places[row]}: {cause}{'' if cause.endswith('?') else '.'}")


def entries_table(records: Sequence[Record]) -> Table:
    """A row for each record, and a column for each field of its entry, such as `meta.altitude`."""
    entries = [dict(_flatten(record[FIELDS][1])) if FIELDS in record else {} for record in records]
    columns = list(dict.fromkeys(name for entry in entries for name in entry))
    rows = [[entry.get(name, "") for name in columns] for entry in entries]
    places = [f"{record.get(FIELDS, ['?'])[0]}, image {record['image_id']}" for record in records]
    source = next((record[FIELDS][0] for record in records if FIELDS in record), Path())
    return _Entries(source, columns, rows, [0] * len(rows), ",", "", places=places)


def read_image_table(path: Path, file_column: str = "") -> tuple[Table, str]:
    """A table with a row for each image or folder, and the column that names them."""
    wanted = (column_key(file_column),) if file_column else _IMAGE_COLUMNS
    expected = f"`{file_column}`" if file_column else "the images' names. Name that column in fields.yaml: `file: NAME`"
    table = read_table(path, lambda names: any(column_key(name) in wanted for name in names), expected)
    return table, next(filter(None, (find_column(table, name) for name in wanted)))


def find_column(table: Table, name: str) -> str | None:
    """Whatever its letter case and its punctuation, unless those tell two apart."""
    alike = (column for column in table.columns if column_key(column) == column_key(name))
    return name if name in table.columns else next(alike, None)


def needs_entries(stated: FieldRules) -> bool:
    """Whether a field is in none of the tables."""
    tables = [read_image_table(path, stated.file_column)[0] for path in stated.tables]
    return not all(any(find_column(table, rule.field) for table in tables) for rule in stated.rules)


def apply_fields(stated: FieldRules, records: Sequence[Record], root: Path) -> list[str]:
    """Give the records the conditions that the rules name, and return warnings. The first rule with a value counts."""
    sources = [(entries_table(records), ""), *(read_image_table(path, stated.file_column) for path in stated.tables)]
    warnings: list[str] = []
    for rule in reversed(stated.rules):
        holders = [(table, key) for table, key in sources if find_column(table, rule.field)]
        if not holders:
            known = [name for table, _ in sources for name in table.columns]
            advice = suggest(rule.field, [name for name in known if not is_position(name)])
            raise InputError(f"{rule.where}: no image or table has the field {rule.field}.{advice}")
        for table, key in holders:
            values = _values(table, rule)
            if key:
                values = _by_record(table, key, values, records, root, warnings)
            for record, own in zip(records, values, strict=True):
                record["group"] = own.pop("group", record["group"])
                record["conditions"] |= _with_lens(own, record)
    return list(dict.fromkeys(warnings))


def _flatten(entry: Mapping[str, Any], above: str = "", depth: int = 0) -> Iterator[tuple[str, str]]:
    for key, value in entry.items():
        if isinstance(value, dict) and depth < _MAX_DEPTH:
            yield from _flatten(value, f"{above}{key}.", depth + 1)
        elif isinstance(value, str | int | float):
            yield f"{above}{key}", str(value)


def _values(table: Table, rule: Rule) -> list[dict[str, Any]]:
    """For each row, what the rule makes of it: by the rules of conditions.csv, as if the column had that header."""
    column = find_column(table, rule.field) or ""
    cells = [text or "" for text in table.texts(column)]
    one = replace(table, columns=[rule.condition], rows=[[cell] for cell in cells])
    try:
        for row in (row for row, cell in enumerate(cells) if _COORDINATES.search(cell)):
            one.refuse(row, f"{rule.field} holds a position, and reports must not give away where you fly")
        is_lens = rule.condition in (FOCAL_PX, FOCAL_35MM)
        if rule.factor is not None or is_lens:
            factor = 1 if rule.factor is None else rule.factor
            scaled = (None if n is None else n * factor for n in one.numbers(rule.condition, ["mm", "px"] * is_lens))
            # Cameras write 0 for a lens that they do not know.
            rows = [["" if n is None or (is_lens and n <= 0) else f"{n:.10g}"] for n in scaled]
            one = replace(one, rows=rows, delimiter=",")
        return [Conditions(values).without_aliases() for values in known_values(one, [rule.condition])]
    except InputError as error:
        raise InputError(f"{error} ({rule.where})") from None


def _by_record(
    table: Table, key: str, values: list[dict[str, Any]], records: Sequence[Record], root: Path, warnings: list[str]
) -> list[dict[str, Any]]:
    """A table's rows are matched to images as those of conditions.csv are."""
    blanks = [new_record(record["file_name"], 0) for record in records]
    warnings += apply_rows(table.path, named_rows(table, key, values), blanks, root)
    return [one["conditions"] | ({"group": one["group"]} if one["group"] else {}) for one in blanks]


def _with_lens(values: dict[str, Any], record: Record) -> dict[str, Any]:
    """A focal length says how wide the view is only together with the image's size."""
    if (focal := values.get(FOCAL_PX) or values.get(FOCAL_35MM)) is None:
        return values
    size = labelled_size(record) or image_size(record["file_name"])
    return {"hfov_deg": field_of_view(size[0] if FOCAL_PX in values else film_width_mm(size), focal)}
