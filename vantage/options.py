"""Command-line options that several commands share. No torch here."""

import argparse
import math
from typing import Any


def add_dataset_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--class",
        dest="classes",
        action="append",
        default=[],
        metavar="NEW=OLD,OLD",
        help="merge or rename classes; repeat it for each class to keep",
    )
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


def class_map(args: argparse.Namespace) -> dict[str, list[str]]:
    return {name: _items(members) for name, _, members in (text.partition("=") for text in args.classes)}


def nuisance_entries(args: argparse.Namespace) -> dict[str, Any]:
    """As the config's NUISANCES."""
    return {
        name: {"COLUMN": name, "EDGES": _items(edges)} for name, _, edges in (t.partition("=") for t in args.nuisances)
    }


def finite(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(text)
    return value


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]
