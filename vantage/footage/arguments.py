"""The arguments that both projects' `predict` take. No torch here."""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vantage import options
from vantage.errors import InputError


@dataclass(frozen=True)
class Footage:
    """
    Attributes:
        inputs: images, videos, folders and glob patterns.
        stride: take every n-th frame of each video or folder.
        log, offset_s: a video's flight log, if it is not beside it, and the log's time at the first frame.
        stated: conditions for all of it, which replace the logs'.
    """

    inputs: Sequence[str | Path]
    output: Path
    stride: int = 1
    drawn: bool = True
    log: Path | None = None
    offset_s: float | None = None
    takeoff_elevation_m: float | None = None
    altitude_is_relative: bool = False
    stated: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "output", Path(self.output))
        if self.stride < 1:
            raise InputError(f"--stride is {self.stride}, but must be at least 1.")


def add_footage_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a run folder, a checkpoint, an export, or someone else's model")
    parser.add_argument("inputs", metavar="INPUT", nargs="+", help="images, videos, folders and quoted patterns")
    parser.add_argument("--output", metavar="DIR", type=Path, required=True, help="for the results and the drawings")
    parser.add_argument("--classes", metavar="NAME,NAME", type=options.items, default=[], help="keep only these")
    parser.add_argument("--stride", type=int, default=1, metavar="N", help="take every N-th frame (default: 1)")
    parser.add_argument("--no-draw", action="store_true", help="write the results only")
    parser.add_argument("--no-tile", action="store_true", help="give the model each frame whole, however large")
    options.add_scale_option(parser)
    options.add_device_option(parser)
    options.add_video_log_options(parser)


def footage_from(args: argparse.Namespace) -> Footage:
    from vantage.data.condition_table import parse_stated

    heights = args.takeoff_elevation, args.altitude_is_relative
    stated = parse_stated(args.stated)
    return Footage(args.inputs, args.output, args.stride, not args.no_draw, args.log, args.offset, *heights, stated)
