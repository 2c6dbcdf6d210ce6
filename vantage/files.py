"""Reading and writing files so that a failure names its cause and destroys nothing."""

import itertools
import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import yaml

from vantage.errors import InputError
from vantage.limits import JSON_BYTES, TEXT_BYTES, YAML_BYTES, require_modest, require_size


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Open a file that takes the place of `path` only once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.unlink(missing_ok=True)  # it could be a link to elsewhere
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)  # a failed write names no file
        raise
    finally:
        partial.unlink(missing_ok=True)


def refuse_links(folder: Path, patterns: Sequence[str]) -> None:
    """A folder from someone else may hold links, through which we would write outside it."""
    for top in (path for path in folder.glob("*") if any(map(path.match, patterns))):
        if link := next((path for path in itertools.chain([top], top.rglob("*")) if path.is_symlink()), None):
            raise InputError(f"{link} is a link, and Vantage does not write through one. Remove it.")


def appending(path: Path) -> IO[str]:
    """Open a new text file for results that are written as they come, so that an interrupted job keeps them."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="")


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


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
