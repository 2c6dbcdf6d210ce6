"""How every command writes: into a hidden draft, which takes the place of earlier results only once it is whole.

A job replaces only what the same kind of job wrote in that folder, and nobody has changed since. Whatever ends it,
it can run again: the next job clears its draft away, and the ledger names its files before they move.
"""

import fcntl
import hashlib
import itertools
import logging
import os
import shutil
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from types import TracebackType
from typing import IO, Self

from vantage.errors import InputError
from vantage.files import digest, files_at, write_text
from vantage.ledger import ANY, Ledger, alone_in, flush, is_inside
from vantage.signals import uninterrupted

logger = logging.getLogger(__name__)

UNFINISHED = "unfinished"
_SCRATCH = ".vantage-draft-"
_LINK = "{} is a link, and Vantage does not write through one. Remove it."
_LAST = {".json": 1, ".yaml": 2, ".csv": 3}  # the files that list the others arrive after them

_in_use: set[Path] = set()  # a process's own locks do not keep it out


class Outputs:
    """One job's files in one folder. Write them under `draft`; leaving the `with` block publishes them.

    Args:
        job: its kind. Two of one kind cannot use a folder at once.
        names: the files and folders that it will write. If one is someone else's, the job is refused at the start.
        outdated: patterns of its earlier files that would not fit the new ones, and go when those come.
        recognise: says whether a file is this kind of job's, in a folder whose ledger does not know the job.
        keeps_part: after Ctrl-C, publish what there is; under `unfinished/`, if it would replace earlier results.
    """

    def __init__(
        self,
        folder: Path,
        job: str,
        names: Iterable[str] = (),
        *,
        outdated: Sequence[str] = (),
        recognise: Callable[[Path], bool] = lambda path: False,
        keeps_part: bool = False,
    ) -> None:
        self.folder, self.job, self.keeps_part = folder, job, keeps_part
        self._names, self._outdated, self._recognise = list(names), outdated, recognise
        self._scratch = folder.absolute() / (_SCRATCH + hashlib.sha256(os.fsencode(job)).hexdigest()[:8])
        self.draft = self._scratch / "files"
        self._edits: dict[str, Callable[[], str]] = {}

    def __enter__(self) -> Self:
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder} is a file, not a folder. Choose another output folder.")
        self._made = list(itertools.takewhile(lambda path: not path.exists(), self._scratch.parents))
        self.folder.mkdir(parents=True, exist_ok=True)
        with alone_in(self.folder):
            self._lock = self._take_scratch()
        try:
            self._ledger = Ledger.read(self.folder)
            if self.job not in self._ledger.files:
                self._adopt()
            self.claim(self._names)
        except BaseException:
            self._close()
            raise
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            if error is None:
                self.publish()
            elif isinstance(error, KeyboardInterrupt) and self.keeps_part:
                self._publish_part()
            elif isinstance(error, OSError):
                raise error
        except OSError as failure:  # a failed write names no file, or one in the draft
            if not failure.errno:
                raise
            name = str(failure.filename or self.folder).replace(str(self.draft), str(self.folder))
            raise OSError(failure.errno, failure.strerror, name) from failure
        finally:
            self._close()

    @property
    def was_cut_off(self) -> bool:
        """Whether the folder holds part of the files of this job's last run."""
        return self.job in self._ledger.cut_off

    def claim(self, names: Iterable[str]) -> None:
        """Refuse now what `publish` would refuse once the work is done."""
        for name in names:
            if obstacle := self.obstacle(name):
                raise InputError(obstacle)

    def claim_all(self, refusal: str) -> None:
        """For a job that needs a new or empty folder."""
        held = [path.name for path in self.folder.glob("[!.]*")]
        if held and not self.was_cut_off:
            raise InputError(refusal)
        self.claim(held)

    def obstacle(self, name: str) -> str | None:
        """Why this job may not write that file or folder, if it may not."""
        if not is_inside(name):
            return f"'{name}' would lie outside {self.folder}."
        above = [self.folder / part for part in PurePosixPath(name).parents[:-1]]
        if file := next((path for path in above if path.is_file()), None):
            return f"{file} is a file, where a folder is needed. Move it, or choose another output."
        files = [one for one in files_at(self.folder, name) if one == name or "/." not in one]  # such as .DS_Store
        if link := next((path for path in (*above, *(self.folder / one for one in files)) if path.is_symlink()), None):
            return _LINK.format(link)
        if other := next((one for one in files if not self._is_own(one)), None):
            return (
                f"{self.folder / other} is not an earlier job's output, or has changed since. "
                "Move it, or choose another output."
            )
        return None

    def keep(self, names: Iterable[str]) -> None:
        """Claim files and folders that the job changes in place, such as a log. Their content stays its own."""
        self.claim(names := list(names))
        self._record({name: [ANY] for name in names})

    def amend(self, name: str, edit: Callable[[], str]) -> None:
        """Add to a file of the user's. `edit` gives its whole new text, and runs while no other job can change it."""
        refuse_link(self.folder / name)
        self._edits[name] = edit

    def publish(self) -> None:
        """Move the draft's files into the folder. A long job may do so several times."""
        names = files_at(self.draft, ".")
        if obstacle := next(filter(None, map(self.obstacle, names)), None):
            self._set_aside(names)
            raise InputError(f"{obstacle} The new files are in {self.folder / UNFINISHED}.")
        drafted = (name for name in self._names if (self.draft / name).is_dir())
        stale = [one for name in drafted for one in files_at(self.folder, name)]
        patterns = *self._outdated, f"{UNFINISHED}/*"
        stale += [one for one in self._own if any(fnmatchcase(one, pattern) for pattern in patterns)]
        if names or self._edits:
            self._move(names, [name for name in set(stale) - set(names) if not self.obstacle(name)])

    def _publish_part(self) -> None:
        names = files_at(self.draft, ".")
        if any((self.folder / name).exists() for name in names):
            self._set_aside(names)
            logger.warning("The earlier results stay. What this job has done is in %s", self.folder / UNFINISHED)
        else:
            self.publish()

    def _set_aside(self, names: Sequence[str]) -> None:
        self.claim([UNFINISHED])
        self.draft.rename(self._scratch / UNFINISHED)
        self.draft.mkdir()
        (self._scratch / UNFINISHED).rename(self.draft / UNFINISHED)
        self._edits.clear()
        moved = [f"{UNFINISHED}/{name}" for name in names]
        self._move(moved, set(files_at(self.folder, UNFINISHED)) - set(moved))

    def _move(self, names: Sequence[str], stale: Iterable[str]) -> None:
        with uninterrupted(), ThreadPoolExecutor(4) as pool:
            digests = dict(zip(names, pool.map(self._seal, names), strict=True))
            with alone_in(self.folder):
                for name, edit in self._edits.items():
                    write_text(self.draft / name, edit())
                    flush(self.draft / name)
                    with suppress(FileNotFoundError):
                        shutil.copymode(self.folder / name, self.draft / name)
                own, ledger = self._reread(), self._ledger
                for name in (name for name in names if digests[name] != ANY):
                    own[name] = [*own.get(name, ()), digests[name]]
                ledger.cut_off = sorted({*ledger.cut_off, self.job})
                ledger.write(self.folder, self._scratch)
                for name in stale:
                    (self.folder / name).unlink(missing_ok=True)
                    _remove_empty(self.folder / part for part in PurePosixPath(name).parents[:-1])
                    own.pop(name, None)
                for name in (*sorted(names, key=lambda name: _LAST.get(Path(name).suffix, 0)), *self._edits):
                    (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                    (self.draft / name).replace(self.folder / name)
                own.update({name: [one] for name, one in digests.items()})
                ledger.cut_off.remove(self.job)
                ledger.write(self.folder, self._scratch)
            self._edits.clear()
            shutil.rmtree(self.draft)
            self.draft.mkdir()

    def _seal(self, name: str) -> str:
        flush(self.draft / name)
        return ANY if self._own.get(name) == [ANY] else digest(self.draft / name)

    @property
    def _own(self) -> dict[str, list[str]]:
        return self._ledger.files.setdefault(self.job, {})

    def _reread(self) -> dict[str, list[str]]:
        """Another kind of job may have added to the ledger."""
        self._ledger = Ledger.read(self.folder)
        return self._own

    def _record(self, files: dict[str, list[str]]) -> None:
        with alone_in(self.folder):
            self._reread().update(files)
            self._ledger.write(self.folder, self._scratch)

    def _adopt(self) -> None:
        """The ledger is hidden, so a copy of the folder may lack it; and release 0.3.0 wrote few."""
        recorded = {name for files in self._ledger.files.values() for name in files}
        paths = {one: self.folder / one for name in self._names for one in files_at(self.folder, name)}
        found = [name for name, path in paths.items() if name not in recorded and path.is_file()]
        if adopted := {name: [digest(paths[name])] for name in found if self._recognise(paths[name])}:
            self._record(adopted)

    def _is_own(self, name: str) -> bool:
        path, digests = self.folder / name, self._own.get(name)
        if [ANY] in (digests, self._own.get(name.partition("/")[0])):
            return True
        return bool(digests and path.is_file() and digest(path) in digests)

    def _take_scratch(self) -> IO[str]:
        """Clear away the drafts of jobs that were killed, and lock a new one."""
        for other in self._scratch.parent.glob(f"{_SCRATCH}*"):
            if other.is_symlink():
                other.unlink()
            elif other not in _in_use and (lock := _try_lock(other)):
                lock.close()
                shutil.rmtree(other)
        if self._scratch.exists():
            raise InputError(f"Another run is using {self.folder}. Stop it, or choose another output.")
        self.draft.mkdir(parents=True)
        lock = _try_lock(self._scratch)
        assert lock
        _in_use.add(self._scratch)
        return lock

    def _close(self) -> None:
        with uninterrupted(), alone_in(self.folder):
            self._lock.close()
            _in_use.discard(self._scratch)
            shutil.rmtree(self._scratch, ignore_errors=True)
            _remove_empty(self._made)


def refuse_link(path: Path) -> Path:
    """A folder from someone else may hold a link, through which we would write outside it."""
    if path.is_symlink():
        raise InputError(_LINK.format(path))
    return path


def written_by(job: str, folder: Path) -> set[Path]:
    """The files in that folder that such a job has written."""
    return {folder / name for name in Ledger.read(folder).files.get(job, ())}


def _try_lock(scratch: Path) -> IO[str] | None:
    """The system frees this kind of lock however the process ends, and loader processes do not inherit it."""
    file = os.fdopen(os.open(scratch / "lock", os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o666), "w")
    try:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError, PermissionError:
        file.close()
        return None
    return file


def _remove_empty(folders: Iterable[Path]) -> None:
    """From the deepest up, until one is not empty."""
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()
