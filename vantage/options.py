"""Command-line options that several commands share. No torch here."""

import argparse
import math
from pathlib import Path
from typing import Any


def add_class_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--class",
        dest="class_map",
        action="append",
        default=[],
        metavar="NEW=OLD,OLD",
        help="merge or rename classes; repeat it for each class to keep",
    )


def add_scale_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--scale",
        type=finite,
        metavar="FACTOR",
        help="resize frames by this, beyond what the model and the logs ask for (default: found from the pictures)",
    )


def add_dataset_options(parser: argparse.ArgumentParser) -> None:
    add_class_option(parser)
    parser.add_argument(
        "--nuisance",
        dest="nuisances",
        action="append",
        default=[],
        metavar="COLUMN[=EDGE,EDGE]",
        help="also break the results down by this column of conditions.csv",
    )


def add_group_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--group-by",
        default="",
        metavar="HOW",
        help="take each frame's group from a column, `folder`, `file`, or a file-name pattern such as '(DJI_\\d+)_'",
    )


def add_device_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", help="cpu, cuda or cuda:N (default: a GPU if there is one)")


def add_log_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        dest="stated",
        action="append",
        default=[],
        metavar="COLUMN=VALUE",
        help="state a value for the whole clip, such as pitch_deg=-90; it replaces the log's",
    )
    heights = parser.add_mutually_exclusive_group()
    heights.add_argument(
        "--takeoff-elevation",
        type=finite,
        metavar="METRES",
        help="for logs that give only height above sea level, and for a terrain model",
    )
    heights.add_argument(
        "--altitude-is-relative",
        action="store_true",
        help="this aircraft's [altitude: ...] is above the take-off point",
    )


def add_video_log_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--log", type=Path, metavar="FILE", help="default: the log beside the video or inside it")
    parser.add_argument("--offset", type=finite, metavar="SECONDS", help="the log's time at the first frame")
    add_log_options(parser)


def add_export_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a run folder or a checkpoint")
    parser.add_argument("--output", metavar="FILE.onnx", type=Path, required=True)
    parser.add_argument("--int8", action="store_true", help="quantise the convolutions")
    parser.add_argument(
        "--images", metavar="DIR", type=Path, help="to check and calibrate on (default: the training set)"
    )


def add_demo_options(parser: argparse.ArgumentParser, output: str) -> None:
    parser.add_argument("--output", metavar="DIR", type=Path, default=Path(output), help="default: %(default)s")
    parser.add_argument("opts", nargs="*", metavar="KEY VALUE", help="config values for every run")


def class_map(args: argparse.Namespace) -> dict[str, list[str]]:
    return {name: items(members) for name, _, members in (text.partition("=") for text in args.class_map)}


def nuisance_entries(args: argparse.Namespace) -> dict[str, Any]:
    """As the config's NUISANCES."""
    return {
        name: {"COLUMN": name, "EDGES": items(edges)} for name, _, edges in (t.partition("=") for t in args.nuisances)
    }


def finite(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(text)
    return value


def size(text: str) -> tuple[int, int]:
    width, height = map(int, text.lower().replace("×", "x").split("x"))
    return width, height


def items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]
