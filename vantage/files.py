"""Reading and writing files so that a failure names its cause."""

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import yaml

from vantage.errors import InputError
from vantage.limits import JSON_BYTES, TEXT_BYTES, YAML_BYTES, require_modest, require_size


def open_text(path: Path) -> IO[str]:
    """A new text file, in a job's draft (see `vantage.outputs`)."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="")


def write_text(path: Path, text: str) -> None:
    with open_text(path) as file:
        file.write(text)


def digest(path: str | Path) -> str:
    """Of the file's bytes."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def files_at(folder: Path, name: str) -> list[str]:
    """That file, or the files in that subfolder, by their paths from `folder`. A link counts as a file."""
    if (top := folder / name).is_symlink() or not top.is_dir():
        return [name] if os.path.lexists(top) else []
    return [(parent / one).relative_to(folder).as_posix() for parent, _, names in top.walk() for one in sorted(names)]


def read_text(path: Path, limit: int = TEXT_BYTES) -> str:
    require_size(path, limit)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text. Save the file as UTF-8.") from None


def read_json(path: Path, convert: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    """`convert` gives what to keep in place of each object."""
    require_size(path, JSON_BYTES)
    try:
        return json.loads(path.read_bytes(), object_hook=convert)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None


def read_yaml(path: Path) -> dict[Any, Any]:
    try:
        values = yaml.safe_load(read_text(path, YAML_BYTES)) or {}
    except (yaml.YAMLError, ValueError, RecursionError) as error:  # a date such as 2024-13-01 is a ValueError
        mark = getattr(error, "problem_mark", None)
        where = f"{path}, line {mark.line + 1}" if mark else path
        raise InputError(f"{where}: not valid YAML: {getattr(error, 'problem', error)}") from None
    if not isinstance(values, dict):
        raise InputError(f"{path}: expected keys and their values.")
    require_modest(values, path)
    return values
