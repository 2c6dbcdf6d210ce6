"""The `vantage` command. Each subcommand imports what it needs, so that `--help` answers at once."""

import argparse
import json
import logging
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from vantage import options
from vantage.errors import InputError
from vantage.synthetic import plan
from vantage.terminal import Command, print_table, run_subcommand

logger = logging.getLogger("vantage.cli")


def _check_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="DIR", type=Path)
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    options.add_dataset_options(parser)
    options.add_group_option(parser)


def _check(args: argparse.Namespace) -> None:
    from vantage.curation.survey import print_survey, survey

    report = survey(args.dataset, options.class_map(args), options.nuisance_entries(args), args.group_by)
    if args.json:
        print(json.dumps(report, indent=2))
    else:
        print_survey(report)


def _split_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="DIR", type=Path)
    parser.add_argument(
        "--by", default="group", metavar="COLUMN", help="keep this whole too; takes what --group-by takes"
    )
    parser.add_argument("--val", type=options.finite, default=0.15, metavar="SHARE", help="default: 0.15")
    parser.add_argument("--test", type=options.finite, default=0.15, metavar="SHARE", help="default: 0.15")
    parser.add_argument(
        "--train-if",
        action="append",
        default=[],
        metavar="RULE",
        help="train on frames that meet every rule, such as light=day or 'altitude_m<100', and test on the rest",
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--output", type=Path, metavar="OUT", help="put the lists here, for --dataset OUT (default: DIR)"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace earlier lists")
    options.add_group_option(parser)


def _split(args: argparse.Namespace) -> None:
    from vantage.curation.splitting import split_dataset
    from vantage.data.dataset import MASK

    output = args.output or args.dataset
    splits, left_out = split_dataset(
        args.dataset,
        output,
        by=args.by,
        val=args.val,
        test=args.test,
        train_if=args.train_if,
        seed=args.seed,
        group_by=args.group_by,
        overwrite=args.overwrite,
    )
    rows = [
        [
            split,
            str(len(records)),
            str(len({r["group"] for r in records} - {None}) or "-"),
            str(sum(len(r["annotations"]) + (MASK in r) for r in records)),
        ]
        for split, records in splits.items()
    ]
    print_table(
        "Splits", ["", "images", "groups", "masks" if any(MASK in r for r in splits["train"]) else "boxes"], [rows]
    )
    if left_out:
        print(
            f"{left_out} frames are in no split: a value is unknown, or their group is on the other side of the rule."
        )
    print(f"Use them with --dataset {output}")


def _telemetry_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", metavar="FILE", nargs="+", type=Path, help="logs, photos, videos, or folders of them")
    options.add_log_options(parser)


def _telemetry(args: argparse.Namespace) -> int:
    from vantage.data.condition_table import parse_stated
    from vantage.data.names import short_names
    from vantage.tables import write_rows
    from vantage.telemetry import Heights, find_logs, read_log
    from vantage.telemetry.conditions import CAMERA_COLUMNS, STANDARD_COLUMNS
    from vantage.telemetry.read import keeps_time_of

    stated, files = parse_stated(args.stated), find_logs(args.files)
    columns = list(dict.fromkeys([*STANDARD_COLUMNS, *stated, *CAMERA_COLUMNS]))
    write_rows(sys.stdout, [["file", "time_s", *columns]])
    failed = False
    for path, name in zip(files, short_names(files), strict=True):
        try:
            log = read_log(path, Heights(args.takeoff_elevation, args.altitude_is_relative))
        except InputError as error:  # the other files are still read
            logger.error(str(error))
            failed = True
            continue
        if not keeps_time_of(log, path):
            logger.warning("The times of %s are not those of %s, so its rows have its own name.", log.path, path.name)
            name = str(Path(name).with_name(log.path.name))
        for warning in log.warnings or ["it holds no telemetry"] * (not log.samples):
            logger.warning("%s: %s.", log.path, warning)
        write_rows(sys.stdout, ([name, s.time_s, *map((s.conditions() | stated).get, columns)] for s in log.samples))
    return 2 if failed else 0


def _extract_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("video", metavar="VIDEO", type=Path)
    parser.add_argument("output", metavar="OUT", type=Path, help="a folder; further clips can be added to it")
    parser.add_argument(
        "--every", type=options.finite, default=1.0, metavar="SECONDS", help="default: 1; 0 is every frame"
    )
    parser.add_argument("--name", help="the clip's name, for its frames and its group (default: the video's)")
    parser.add_argument("--count", type=int, metavar="N", help="keep only the N of those most worth labelling")
    parser.add_argument("--model", help="with --count: prefer frames in which this detector is in doubt")
    parser.add_argument("--labelled", type=Path, metavar="DIR", help="with --count: avoid frames like this dataset's")
    options.add_video_log_options(parser)


def _extract(args: argparse.Namespace) -> None:
    from vantage.curation.choice import Choice
    from vantage.curation.extract import extract_frames
    from vantage.data.condition_table import find_file, parse_stated
    from vantage.telemetry import Heights

    if args.count is None and (args.model or args.labelled):
        raise InputError("--model and --labelled help to choose frames. Say how many with --count.")
    choice = None if args.count is None else Choice(args.count, labelled=args.labelled)
    if choice and args.model:
        from vantage.detect import load_detector

        choice = replace(choice, model=load_detector(args.model))
    rows = extract_frames(
        args.video,
        args.output,
        every_s=args.every,
        log=args.log,
        offset_s=args.offset,
        heights=Heights(args.takeoff_elevation, args.altitude_is_relative),
        stated=parse_stated(args.stated),
        name=args.name,
        choice=choice,
    )
    print(f"Added {len(rows)} frames to {args.output / 'images'}, and their conditions to {find_file(args.output)}")


def _label_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="DIR", type=Path)
    parser.add_argument("--column", action="append", default=[], help="default: each that some frames lack")
    parser.add_argument(
        "--backbone", default="resnet18.tv_in1k", help="the timm model that describes the frames, or `none`"
    )
    options.add_group_option(parser)


def _label(args: argparse.Namespace) -> int:
    from vantage.curation.estimate import estimate_conditions, print_estimates

    backbone = None if args.backbone == "none" else args.backbone
    estimates = estimate_conditions(args.dataset, args.column, backbone, args.group_by)
    print_estimates(estimates)
    return 2 if estimates and not any(estimate.written for estimate in estimates) else 0


def _render_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("output", metavar="OUT", type=Path, help="a new or empty folder")
    parser.add_argument("--kind", choices=plan.KINDS, help="flights with boxes (default), or climbs with label maps")
    for name, text in (
        ("seed", "default: 0"),
        ("towns", "for training; val and test each get half as many others (default: 4; with --video 1)"),
        ("shots", "flights or climbs in each town (default: 27 flights, 9 with --video; 10 climbs)"),
        ("frames", "in each shot (default: 6 a flight, 90 with --video; 20 a climb)"),
    ):
        parser.add_argument(f"--{name}", type=int, metavar="N", help=text)
    parser.add_argument("--fps", type=options.finite, help="frames a second (default: 0.25; with --video 15)")
    parser.add_argument(
        "--light",
        dest="lights",
        action="append",
        choices=plan.LIGHTS,
        help="repeat it for several (default: all for flights, day for climbs)",
    )
    parser.add_argument("--size", type=options.size, metavar="WxH", help="default: 480x320")
    parser.add_argument("--hfov", type=options.finite, metavar="DEGREES", help="default: 36 to 54, or for climbs 70")
    parser.add_argument("--altitude", type=options.finite, metavar="METRES", help="of every flight (default: 20 to 60)")
    parser.add_argument("--tie", choices=plan.NUISANCES, help="in training only, this decides what is on the streets")
    parser.add_argument("--video", action="store_true", help="also write each shot as an MP4 with a DJI-style SRT")
    parser.add_argument("--passes", type=int, metavar="N", help="2 flies out and back (default: 1)")
    parser.add_argument("--faulty-logs", action="store_true", help="give the logs a real aircraft's drift and lag")


def _render(args: argparse.Namespace) -> None:
    from vantage.synthetic.datasets import render_dataset

    wanted = plan.Plan.with_defaults(**{name: value for name, value in vars(args).items() if name != "output"})
    render_dataset(args.output, wanted)
    print(f"Rendered {wanted.total_frames} synthetic frames. Use them with --dataset {args.output}")


def _download_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="hit-uav")
    parser.add_argument(
        "--output", type=Path, metavar="DIR", help="default: NAME under $DETECTRON2_DATASETS or datasets/"
    )
    parser.add_argument("--url", help="a mirror of the archive")


def _download(args: argparse.Namespace) -> None:
    from vantage.curation.download import SOURCES, download

    folder = download(args.name, args.output, args.url)
    print(f"{SOURCES[args.name].credit}\nUse it with --dataset {folder}")


COMMANDS = {
    "check": Command("what a dataset holds, and what is wrong with it", _check_arguments, _check),
    "split": Command(
        "train, val and test lists that keep groups whole or hold out a condition", _split_arguments, _split
    ),
    "telemetry": Command(
        "the camera and the light, from flight logs and photos, as CSV", _telemetry_arguments, _telemetry
    ),
    "extract": Command("cut a video into frames to label, with their conditions.csv", _extract_arguments, _extract),
    "label": Command("estimate missing conditions from a few labelled frames", _label_arguments, _label),
    "render": Command("make a synthetic dataset: flights over a town, or climbs", _render_arguments, _render),
    "download": Command("fetch a public dataset that needs no sign-up", _download_arguments, _download),
}


def main(argv: Sequence[str] | None = None) -> int:
    return run_subcommand("vantage", "From footage and flight logs to a dataset.", COMMANDS, argv)


if __name__ == "__main__":
    sys.exit(main())
