"""A folder's record of which job wrote which of its files, by digest."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePosixPath
from typing import Self

from vantage.errors import InputError
from vantage.files import digest, files_at, read_json, write_text

LEDGER = ".vantage-outputs.json"
ANY = "*"  # in place of a digest: a file, or a folder, that its job changes in place


@dataclass
class Ledger:
    """
    Attributes:
        files: by job and name, the digests that the file may have. It has two while a new one takes its place.
        cut_off: the jobs that began to move their files in, and did not finish.
    """

    files: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    cut_off: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not (path := folder / LEDGER).is_file():
            return cls()
        try:
            if isinstance(stored := read_json(path), list):
                return cls._from_names(folder, stored)
            jobs = {
                job: {name: list(digests) for name, digests in own.items() if is_inside(name)}
                for job, own in stored["files"].items()
            }
            return cls(jobs, list(stored["cut_off"]))
        except InputError, AttributeError, KeyError, TypeError:
            raise InputError(f"{path} is damaged. Choose another output folder.") from None

    @classmethod
    def _from_names(cls, folder: Path, names: list[str]) -> Self:
        """Release 0.3.0 kept the names alone, and touched that list when its job ended."""
        ended = (folder / LEDGER).stat().st_mtime_ns
        files = (one for name in names if is_inside(name) for one in files_at(folder, name))
        own = {name: [digest(folder / name)] for name in files if (folder / name).stat().st_mtime_ns <= ended}
        return cls({"predict" if "frames.csv" in names else "propagate": own})

    def write(self, folder: Path, scratch: Path) -> None:
        write_text(scratch / LEDGER, json.dumps(asdict(self)))
        flush(scratch / LEDGER)
        (scratch / LEDGER).replace(folder / LEDGER)


def is_inside(name: str) -> bool:
    parts = PurePosixPath(name).parts
    return bool(parts) and not {"/", ".."} & set(parts)


def flush(path: Path) -> None:
    """Onto the disk, so that a power cut cannot leave an empty file in place of an earlier one."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


@contextmanager
def alone_in(folder: Path) -> Iterator[None]:
    """Jobs that share a folder take turns at its ledger."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
