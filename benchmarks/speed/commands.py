"""The other commands, from the shell and from Python, on rendered inputs and on ones ten times as large."""

import contextlib
import importlib
import io
import json
import shlex
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from timing import Bench, duration, seconds_for

from vantage.data.folder import open_dataset
from vantage.files import read_json
from vantage.media.images import find_images, read_image

HEADER = ("Command", "Small input", "Shell", "ten times", "Python", "ten times")
_COMMANDS = (
    ("`--help`", "", "ndft --help"),
    ("`render --video`", "36 frames", "vantage render {out} --seed 41 --video --shots 2 --frames {six}"),
    ("`check`", "36 frames", "vantage check {town}"),
    ("`telemetry`", "36 samples", "vantage telemetry {logs}"),
    ("`score`", "12 frames", "ndft score {town} {home}/0.json --split test"),
    ("`compare`", "12 frames", "ndft compare {home}/0.json {home}/1.json --dataset {town} --split test --output {out}"),
    ("`predict`, a video", "6 frames", "ndft predict {model} {video} --output {out} --no-ranging --scale 1 --no-draw"),
    ("… drawn and encoded", "6 frames", "ndft predict {model} {video} --output {out} --no-ranging --scale 1"),
    ("… and tracked", "6 frames", "ndft predict {model} {video} --output {out} --no-ranging --scale 1 --track"),
    ("`predict`, tiled", "1440×640", "ndft predict {model} {home}/wide.png --output {out} --no-draw --scale 1"),
    ("`propagate`", "6 frames", "viewseg propagate {video} --labels {home}/labels --output {out}"),
)


def table(bench: Bench) -> Iterator[list[str]]:
    """Python's times are of a process that has its imports done."""
    for index, (title, size, template) in enumerate(_COMMANDS):
        times = {}
        for run in (_in_shell, _in_python):
            for attempt, factor in enumerate((1, 10) if run is _in_shell else (1, 1, 10)):
                home = bench.scratch / f"times-{factor}"
                output = home / f"{index}{run.__name__}{attempt}"
                if is_first := index == 1 and run is _in_shell:
                    output = home / "town"
                times[run, factor] = seconds_for(partial(run, _fill(template, bench, home, output, factor)))
                if is_first:
                    _derive_inputs(home, factor)
        yield [title, size, *map(duration, times.values())]
    loads = [seconds_for(lambda: open_dataset(bench.scratch / f"times-{n}/town").records("train")) for n in (1, 10)]  # noqa: B023
    yield ["Loading a dataset", "36 frames", "", "", *map(duration, loads)]


def _fill(template: str, bench: Bench, home: Path, output: Path, factor: int) -> list[str]:
    videos = home / "town" / "videos"
    paths = {"home": home, "out": output, "town": home / "town", "model": bench.model}
    paths["video"] = min(videos.glob("test*.mp4"), default=videos)
    logs = shlex.join(map(str, sorted(videos.glob("*.SRT"))))
    return shlex.split(template.format(**{k: shlex.quote(str(v)) for k, v in paths.items()}, logs=logs, six=6 * factor))


def _in_shell(words: list[str]) -> None:
    subprocess.run([sys.executable, "-m", f"{words[0]}.cli", *words[1:]], stdout=subprocess.DEVNULL, check=True)


def _in_python(words: list[str]) -> None:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.suppress(SystemExit):  # as --help ends
        if status := importlib.import_module(f"{words[0]}.cli").main(words[1:]):
            raise RuntimeError(f"{shlex.join(words)} ended with status {status}.")


def _derive_inputs(home: Path, factor: int) -> None:
    """Two sets of results, a label map for the video's first frame, and a wide image."""
    rng, boxes = np.random.default_rng(0), read_json(home / "town/annotations/instances_test.json")["annotations"]
    for name in ("0.json", "1.json"):
        found = [box | {"bbox": (box["bbox"] + rng.random(4)).tolist(), "score": rng.random()} for box in boxes]
        (home / name).write_text(json.dumps(found))
    frame = read_image(find_images(home / "town" / "images" / "test")[0])
    (home / "labels").mkdir()
    video = min((home / "town" / "videos").glob("test*.mp4"))
    Image.fromarray(frame[..., 1] // 64).save(home / "labels" / f"{video.stem}_000000.png")
    Image.fromarray(np.tile(frame, (2, 3, 1) if factor == 1 else (6, 10, 1))).save(home / "wide.png")
