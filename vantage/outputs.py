"""A job may replace what an earlier job wrote in its output folder, if that is unchanged, and nothing else."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from vantage.errors import InputError
from vantage.files import read_json, write_text

_LIST = ".vantage-outputs.json"


def own_outputs(folder: Path) -> set[str]:
    """The files and subfolders that jobs have written there, and that are no newer than the last job's end."""
    if not (folder / _LIST).is_file():
        return set()
    ended = (folder / _LIST).stat().st_mtime_ns
    if not isinstance(names := read_json(folder / _LIST), list):
        raise InputError(f"{folder / _LIST} is damaged. Choose another --output.")
    paths = ((name, folder / name) for name in map(str, names))
    return {
        name
        for name, path in paths
        if path.exists()
        and folder.resolve() in path.resolve().parents
        and all(one.stat().st_mtime_ns <= ended for one in (path, *path.glob("*")))
    }


@contextmanager
def claiming(folder: Path, names: Iterable[str], outdated: Iterable[str] = ()) -> Iterator[None]:
    """Refuse at once if one of the names is someone else's. Earlier outputs under them are removed.

    Args:
        outdated: patterns of further earlier outputs to remove, which would not fit the new ones.
    """
    own, names, patterns = own_outputs(folder), set(names), list(outdated)
    for name in sorted(names - own):
        if (folder / name).exists() or (folder / name).is_symlink():
            raise InputError(
                f"{folder / name} is not an earlier job's output, or has changed since. Choose another --output."
            )
    stale = {name for name in own if name in names or any(map(Path(name).match, patterns))}
    for path in (folder / name for name in stale):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    write_text(folder / _LIST, json.dumps(sorted(own - stale | names)))
    try:
        yield
    finally:
        (folder / _LIST).touch()
