"""Ultralytics, in a process of its own: offline, and with its analytics off."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from timing import Bench, Contender

from vantage.files import read_json, write_text


class Peer:
    """
    Attributes:
        runtime: the one that was fastest when it was last timed.
    """

    def __init__(self, bench: Bench, name: str) -> None:
        self._bench, self._home, self.runtime = bench, bench.scratch / name, ""
        model = str(bench.yolo_weights / f"{name.lower()}.pt") if bench.yolo_weights else f"{name.lower()}.yaml"
        self._exports = self._ask("export", 1, model=model)

    def fastest(self, files: Sequence[str], threads: int) -> Contender:
        """Every runtime is tried on a few of the files, and the fastest runs them all."""
        if len(exports := self._exports) > 1:
            times = self._ask("predict", threads, models=exports, files=files[:12])
            exports = {(best := min(times, key=times.get)): exports[best]}
        (self.runtime,) = exports
        return lambda: self._ask("predict", threads, models=exports, files=files)[self.runtime]

    def _ask(self, work: str, threads: int, **job: Any) -> Any:
        home = self._home
        write_text(home / "job.json", json.dumps(job | {"work": work}))
        write_text(home / "Ultralytics" / "Arial.ttf", "")  # or it tries to download one, offline or not
        environment = os.environ | {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0", "YOLO_CONFIG_DIR": str(home)}
        command = [str(self._bench.peers), str(Path(__file__).with_name("yolo_worker.py").resolve()), "job.json"]
        environment["OMP_NUM_THREADS"] = str(threads)
        subprocess.run(command, cwd=home, env=environment, stdout=sys.stderr, check=True)
        return read_json(home / "job.answer")
