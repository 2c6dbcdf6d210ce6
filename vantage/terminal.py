"""How commands talk: results on stdout; progress, logs and errors on stderr."""

import argparse
import logging
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from types import TracebackType
from typing import Self

import rich.progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

import vantage
from vantage.errors import DivergedError, InputError, MismatchError, OutOfMemoryError
from vantage.memory import keep_freed_memory
from vantage.signals import Stopped, stopping_in_order

logger = logging.getLogger(__name__)
_stderr = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_LOG_PERIOD_S = 30

_TRAIN = "`pip install '.[train]'` for training, checkpoints and exporting, which also need Detectron2"
_HUB = "`pip install '.[hub]'` for Hugging Face models"
_EXTRAS = {
    **dict.fromkeys(("onnx", "safetensors", "tensorboard"), _TRAIN),
    **dict.fromkeys(("timm", "torch", "torchvision"), f"{_TRAIN}, or {_HUB}"),
    **dict.fromkeys(("huggingface_hub", "transformers"), _HUB),
    **dict.fromkeys(("pymavlink", "pyulog"), "`pip install '.[logs]'` for PX4's and ArduPilot's logs"),
}
_NO_DETECTRON2 = """Detectron2 is not installed. In a clone of Vantage, run `make env`. Or build it from source \
(see docs/install.md)."""
_DESKTOP_LIBRARIES = ("libGL.so", "libglib-2.0.so", "libgthread-2.0.so", "libxcb.so")
_NO_DESKTOP = """OpenCV's desktop build does not load here ({}). Replace it: \
`pip uninstall -y opencv-python && pip install --force-reinstall --no-deps opencv-python-headless`."""


class _Handler(logging.Handler):
    """Writes above a live progress bar instead of through it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        _stderr.print(prefix + record.getMessage())


@dataclass(frozen=True)
class Command:
    summary: str
    add_arguments: Callable[[argparse.ArgumentParser], None]
    run: Callable[[argparse.Namespace], int | None]


def run_subcommand(program: str, description: str, commands: Mapping[str, Command], argv: Sequence[str] | None) -> int:
    """Parse and run one of a program's commands. Options and positional arguments may come in any order."""
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(prog=program, description=description)
    parser.add_argument("--version", action="version", version=f"{program} {vantage.__version__}")
    choices = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in commands.items():
        choices.add_parser(name, help=command.summary, add_help=False)
    command = commands[name := parser.parse_args(argv[:1]).command]
    parser = argparse.ArgumentParser(prog=f"{program} {name}", description=command.summary)
    command.add_arguments(parser)
    return run_command(partial(command.run, parser.parse_intermixed_args(argv[1:])))


def run_command(command: Callable[[], int | None]) -> int:
    """Run a command with logging set up, and turn its outcome into an exit status."""
    for name in ("vantage", "ndft", "viewseg"):
        package = logging.getLogger(name)
        package.handlers = [_Handler()]
        package.setLevel(logging.INFO)
    warnings.filterwarnings("ignore", message="torch.meshgrid|TypedStorage is deprecated|Image size .* exceeds limit")
    keep_freed_memory()
    try:
        with stopping_in_order():
            return command() or 0
    except ImportError as error:
        if not (remedy := remedy_for(error)):
            raise
        return _fail(remedy, 2)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (InputError, OSError) as error:
        return _fail(str(error), 2)
    except MemoryError:
        return _fail("out of memory", 1)
    except (DivergedError, MismatchError, OutOfMemoryError) as error:
        return _fail(str(error), 1)
    except KeyboardInterrupt as error:
        return _fail("interrupted", error.status if isinstance(error, Stopped) else 130)


def remedy_for(error: ImportError) -> str | None:
    """For what the base install leaves out. Any other failed import is a bug."""
    if not isinstance(error, ModuleNotFoundError):
        return _NO_DESKTOP.format(error) if str(error).startswith(_DESKTOP_LIBRARIES) else None
    if (package := (error.name or "").partition(".")[0]) in _EXTRAS:
        return f"{package} is not installed. In a clone of Vantage, run {_EXTRAS[package]} (see docs/install.md)."
    return _NO_DETECTRON2 if package in ("detectron2", "fvcore") else None


def _fail(message: str, status: int) -> int:
    print(f"error: {message}", file=sys.stderr)
    return status


def name_fault(path: object, error: BaseException) -> str:
    """Say that a file is skipped, and why. Returns its name."""
    cause = str(error) or "out of memory"
    logger.warning("Skipped %s", cause if str(path) in cause else f"{path}: {cause}")
    return os.path.basename(str(path))


def figure(value: float | None) -> str:
    """A score or a count, for a table."""
    return "-" if value is None else str(value) if isinstance(value, int) else f"{value:.1f}"


def print_table(title: str, header: Sequence[str], sections: Iterable[Sequence[Sequence[str]]]) -> None:
    """Print rows to stdout, with a rule between sections. Cells are plain text, never markup."""
    table = Table(title=Text(title), title_justify="left")
    for index, name in enumerate(header):
        table.add_column(Text(name), justify="right" if index else "left", overflow="fold")
    for rows in sections:
        for row in rows:
            table.add_row(*map(Text, row))
        table.add_section()
    Console(width=None if sys.stdout.isatty() else 160).print(table)


def print_warnings(warnings: Iterable[str]) -> None:
    """Those that qualify a result go with it, to stdout."""
    for warning in warnings:
        print(f"warning: {warning}")


class Progress:
    """Progress with the time left: a bar on a terminal, a line every half minute in a log."""

    def __init__(self, description: str, total: int, done: int = 0) -> None:
        self._description, self._total = description, total
        self._done = self._done_at_start = done
        self._started = self._logged = time.monotonic()
        self._bar = rich.progress.Progress(
            rich.progress.BarColumn(bar_width=20),
            rich.progress.TextColumn("{task.description}", markup=False),
            console=_stderr,
            transient=True,
            redirect_stdout=False,
            disable=not (_stderr.is_terminal and logger.isEnabledFor(logging.INFO)),
        )
        self._task = self._bar.add_task(description, total=total, completed=done)

    def __enter__(self) -> Self:
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def advance(self, detail: str = "") -> None:
        self._done += 1
        now = time.monotonic()
        left = (now - self._started) / (self._done - self._done_at_start) * max(self._total - self._done, 0)
        rest = f"/{self._total}, {timedelta(seconds=round(left))} left" if self._total else ""
        line = f"{self._description} {self._done}{rest}  {detail}"
        self._bar.update(self._task, completed=self._done, description=line)
        if self._bar.disable and now - self._logged >= _LOG_PERIOD_S:
            self._logged = now
            logger.info(line.rstrip())


def track[T](items: Iterable[T], description: str, total: int) -> Iterator[T]:
    """Yield the items while showing progress."""
    with Progress(description, total) as progress:
        for item in items:
            yield item
            progress.advance()
