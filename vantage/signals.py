"""Ctrl-C, `kill` and a closed terminal all end a command in the same orderly way."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_ECHO_S = 1.0  # `timeout` and torchrun pass a signal on, so that one request can arrive twice


class Stopped(KeyboardInterrupt):
    """`status` is what a shell reports for a command that this signal has ended."""

    def __init__(self, number: int) -> None:
        self.status = 128 + number


@contextmanager
def stopping_in_order() -> Iterator[None]:
    """The first signal raises `Stopped`. A later one ends the process at once, without closing its files."""
    times: list[float] = []

    def stop(number: int, frame: FrameType | None) -> None:
        times.append(time.monotonic())
        if len(times) == 1:
            raise Stopped(number)
        if times[-1] - times[0] > _ECHO_S:
            os._exit(Stopped(number).status)

    with _handled_by(stop):
        yield


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Signals wait until this short piece of work is done."""
    waiting: list[int] = []
    try:
        with _handled_by(lambda number, frame: waiting.append(number)):
            yield
    finally:
        for number in waiting[:1]:
            signal.raise_signal(number)


@contextmanager
def _handled_by(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    """Python gives signals to the main thread alone. One that is ignored, as under `nohup`, stays so."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [number for number in _STOPS if is_main and signal.getsignal(number) not in (signal.SIG_IGN, None)]
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)
