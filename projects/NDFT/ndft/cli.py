"""The `ndft` command. Each subcommand imports what it needs, so that `--help` answers without torch."""

import argparse
import json
import logging
import shlex
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from vantage import options
from vantage.errors import InputError
from vantage.footage.arguments import add_footage_arguments, footage_from
from vantage.models.jobs import add_job_arguments, evaluation_from, job_from
from vantage.ranks import own_device
from vantage.terminal import Command, figure, print_table, run_subcommand

if TYPE_CHECKING:
    from vantage.mapping.atlas import MapOptions

logger = logging.getLogger("ndft.cli")

_NEXT = """
The only difference between the two detectors is that one uses the flight logs. Open these:
  {report}
      scores by condition, curves, and the worst frames
  {page}
      the two detectors, compared
  {clip}
      a flight, with each object tracked
  {map}
      its objects on the ground

Then try these commands, which are in {bin}:
  ndft train --config-file fast --dataset {town}   a full-length run
  vantage check DIR                                 your own COCO or YOLO folder
  vantage extract VIDEO OUT                         frames and conditions from your own flight"""


def _demo(args: argparse.Namespace) -> None:
    from ndft.demo import run_demo
    from ndft.reports.comparison import print_comparison
    from vantage.scoring.summary import print_scores

    comparison = run_demo(args.output, args.opts)
    print_scores("With flight logs, in unseen synthetic towns", comparison.challengers[0][0].runs[0].results())
    print_comparison(comparison)
    town, report, page, clip, map_ = (
        shlex.quote(str(args.output / name))
        for name in ("town", "ndft/report.html", "comparison.html", "tracked/flight.mp4", "tracked/map.html")
    )
    print(_NEXT.format(town=town, report=report, page=page, clip=clip, map=map_, bin=Path(sys.executable).parent))


def _train(args: argparse.Namespace) -> None:
    from ndft.project import NDFT

    NDFT().run(job_from(args))


def _add_model_options(parser: argparse.ArgumentParser) -> None:
    options.add_class_option(parser)
    parser.add_argument(
        "--model-classes",
        default="",
        metavar="NAMES",
        help="for a model that does not name its classes: A,B,C in order, or a classes.txt",
    )
    parser.add_argument("--model-config", default="", metavar="FILE", help="a Detectron2 checkpoint's config")


def _add_tuned_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tuned", default="", metavar="FILE", help="how to run this model, from `ndft tune`")


def _model_classes(args: argparse.Namespace) -> list[str]:
    from vantage.detect.loading import read_classes

    return read_classes(args.model_classes)


def _eval_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser)
    _add_model_options(parser)
    _add_tuned_option(parser)
    options.add_scale_option(parser)


def _eval(args: argparse.Namespace) -> None:
    from ndft.project import NDFT

    job, scale = evaluation_from(args), () if args.scale is None else ("TEST.SCALE", str(args.scale))
    job = replace(job, config_file=args.model_config or job.config_file, opts=[*job.opts, *scale])
    NDFT().run(replace(job, model_classes=_model_classes(args), class_map=options.class_map(args), tuned=args.tuned))


def _predict_arguments(parser: argparse.ArgumentParser) -> None:
    add_footage_arguments(parser)
    _add_model_options(parser)
    _add_tuned_option(parser)
    parser.add_argument("--threshold", type=float, help="the lowest score to count (default: each class's own, or 0.5)")
    parser.add_argument(
        "--labels", choices=("coco", "yolo", "voc"), help="write a dataset of pre-labels, and no drawings"
    )
    parser.add_argument("--no-ranging", action="store_true", help="do not resize frames by their altitude and pitch")
    parser.add_argument("--track", action="store_true", help="follow objects through each video or folder")
    parser.add_argument("--tracker", choices=("ground", "botsort", "sort"), help="default: ground")
    parser.add_argument("--map", action="store_true", help="also write objects.geojson and map.html, with positions")
    parser.add_argument(
        "--zones", type=Path, metavar="FILE", help="GeoJSON polygons to count in, and lines to count across"
    )
    ground = parser.add_mutually_exclusive_group()
    ground.add_argument(
        "--ground", type=options.finite, metavar="METRES", help="its height above the take-off point (default: 0)"
    )
    ground.add_argument(
        "--terrain", type=Path, metavar="FILE", help="a GeoTIFF of the ground's heights; needs --takeoff-elevation"
    )


def _map_options(args: argparse.Namespace) -> MapOptions | None:
    if not args.map:
        if given := [name for name in ("zones", "ground", "terrain") if getattr(args, name) is not None]:
            raise InputError(f"--{given[0]} is for a map. Add --map.")
        return None
    from vantage.geometry.ground import Ground
    from vantage.mapping.atlas import MapOptions
    from vantage.mapping.zones import read_zones

    return MapOptions(
        Ground(args.ground or 0, args.terrain, args.takeoff_elevation), read_zones(args.zones) if args.zones else ()
    )


def _predict(args: argparse.Namespace) -> int:
    if not 0 <= (args.threshold or 0) <= 1:
        raise InputError(f"--threshold is {args.threshold:g}, but scores lie between 0 and 1.")
    from vantage.detect import load_detector
    from vantage.detect.predict import predict

    footage, tracker = footage_from(args), args.tracker or ("ground" if args.track else None)
    mapping = _map_options(args)
    pipeline = load_detector(
        args.model,
        device=own_device(args.device),
        classes=_model_classes(args),
        config=args.model_config,
        rename=options.class_map(args),
        tuned=args.tuned,
        scale=args.scale,
        tiling=not args.no_tile,
        ranging=not args.no_ranging,
    )
    outcome = predict(pipeline, footage, args.threshold, args.classes, tracker, mapping, args.labels)
    if outcome.run.ranks.own:
        return 0
    counts = ", ".join(f"{count} {name}" for name, count in outcome.objects.most_common())
    total, kind = outcome.objects.total(), "distinct object" if tracker or mapping else "object"
    found = f"{total} {kind}{'s' * (total != 1)}" + (f" ({counts})" if counts else "")
    print(f"Found {found} in {outcome.run.summary()}. Results are in {args.output}")
    return 2 if outcome.run.skipped else 0


def _tune_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="any model that `ndft predict` takes")
    parser.add_argument("dataset", metavar="DIR", type=Path, help="labelled frames that it was not trained on")
    parser.add_argument("--output", metavar="FILE.json", type=Path, required=True, help="to pass as --tuned")
    parser.add_argument("--split", metavar="NAME", help="default: val, else test")
    parser.add_argument("--frames", type=int, default=100, metavar="N", help="the most to use (default: 100)")
    _add_model_options(parser)
    options.add_device_option(parser)


def _tune(args: argparse.Namespace) -> None:
    from vantage.detect.loading import open_detector
    from vantage.detect.tuning import tune_to_file

    detector = open_detector(args.model, args.device, _model_classes(args), args.model_config)
    tuning = tune_to_file(detector, args.dataset, args.output, args.split, options.class_map(args), args.frames)
    rows = [[name, figure(ap), "chosen" * (name == tuning.chosen)] for name, ap in tuning.tried.items()]
    print_table(f"On {tuning.frames} frames", ["", "AP", ""], [rows])
    print(f"Wrote {args.output}. Pass it as --tuned, and score the result on other frames than these.")


def _export_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_export_options(parser)
    parser.add_argument("--size", type=options.size, metavar="WxH", help="of the input; default: a training frame's")


def _export(args: argparse.Namespace) -> None:
    from ndft.export import export

    agreement = export(args.model, args.output, args.int8, args.images, args.size)
    print(f"Wrote {args.output}. On sample images of several sizes it repeats {agreement:.1%} of PyTorch's boxes.")


def _score_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="DIR", type=Path, help="the dataset; its images are not needed")
    parser.add_argument("results", metavar="RESULTS", type=Path, help="COCO results JSON, or a folder of results")
    parser.add_argument("--split", help="default: the one that the results are for")
    parser.add_argument("--protocol", choices=("coco", "uavdt", "visdrone", "mot"), help="default: the dataset's own")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    parser.add_argument("--output", metavar="OUT", type=Path, help="also write results.json and report.html here")
    options.add_dataset_options(parser)
    _add_ids_option(parser)


def _add_ids_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--result-ids",
        default="",
        metavar="HOW",
        help="how results without class names number their classes: from-0, from-1, 1=person,2=car or dataset",
    )


def _score(args: argparse.Namespace) -> None:
    from vantage.scoring.files import file_scores
    from vantage.scoring.summary import print_scores

    classes, nuisances = options.class_map(args), options.nuisance_entries(args)
    scores = file_scores(args.dataset, args.results, args.split, args.protocol, classes, nuisances, args.result_ids)
    results = scores.results
    if args.output:
        from ndft.reports.anyones import REPORT, write_scores

        results = write_scores(args.output, scores, args.dataset, args.results)
        logger.info("The report is %s", args.output / REPORT)
    if args.json:
        print(json.dumps(results, indent=2))
        for warning in results["warnings"]:
            logger.warning(warning)
    elif args.protocol == "mot":
        from vantage.scoring.mot import print_track_scores

        print_track_scores(results["split"], results)
    else:
        print_scores(results["split"], results)


def _compare_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs",
        metavar="RUN",
        nargs="+",
        help="the reference first. A run folder or COCO results JSON; for a set of seeds, their folder, "
        "a quoted pattern or a list with commas. NAME=RUN names it",
    )
    parser.add_argument("--dataset", metavar="DIR", help="default: the one that the runs were scored on")
    parser.add_argument("--split", metavar="NAME", help="the split of --dataset")
    parser.add_argument("--metric", choices=("AP", "AP50", "AP70", "AP75"), help="default: the protocol's own")
    parser.add_argument(
        "--output", metavar="FILE", type=Path, default=Path("output/comparison.html"), help="default: %(default)s"
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    _add_ids_option(parser)


def _compare(args: argparse.Namespace) -> None:
    from ndft.compare import compare
    from ndft.reports.comparison import print_comparison, write_comparison

    page = args.output if args.output.suffix.lower() in (".html", ".htm") else args.output / "comparison.html"
    comparison = compare(args.runs, args.dataset, args.split, args.metric, args.result_ids)
    if args.json:
        print(json.dumps(comparison.to_json(), indent=2))
    else:
        print_comparison(comparison)
    write_comparison(page, comparison)
    logger.info("Wrote %s", page)


def _probe_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a run folder or a checkpoint")
    parser.add_argument("dataset", metavar="DIR", help="a dataset with conditions, from at least two flights")
    parser.add_argument("--baseline", metavar="MODEL", help="a model to show beside it, such as one trained with γ = 0")
    parser.add_argument("--split", metavar="NAME", help="default: the frames of all splits")
    parser.add_argument("--whole-frames", action="store_true", help="even if the model was trained on crops")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    options.add_group_option(parser)
    options.add_device_option(parser)


def _probe(args: argparse.Namespace) -> None:
    from ndft.probe import print_findings, probe

    chosen = {key: getattr(args, key) for key in ("split", "whole_frames", "group_by", "device")}
    findings = probe(args.model, args.dataset, args.baseline, **chosen)
    if args.json:
        print(json.dumps({name: finding.to_json() for name, finding in findings.items()}, indent=2))
    else:
        print_findings(findings)


COMMANDS = {
    "demo": Command(
        "render a town, train a detector with and without flight logs, and compare them",
        partial(options.add_demo_options, output="output/demo"),
        _demo,
    ),
    "train": Command("train a detector, then score it for each condition", add_job_arguments, _train),
    "eval": Command("score a model for each condition: ndft eval MODEL --dataset DIR", _eval_arguments, _eval),
    "predict": Command("find or track objects in images and videos, and draw them", _predict_arguments, _predict),
    "tune": Command("find on labelled frames at what scale any detector works best", _tune_arguments, _tune),
    "export": Command("write a model as ONNX, and check it", _export_arguments, _export),
    "score": Command("score any detector's results for each condition", _score_arguments, _score),
    "compare": Command("paired differences between runs, with intervals and pictures", _compare_arguments, _compare),
    "probe": Command("how much of each nuisance a model's features still hold", _probe_arguments, _probe),
}


def main(argv: Sequence[str] | None = None) -> int:
    return run_subcommand("ndft", "Detectors for drone footage, which use its flight logs.", COMMANDS, argv)


if __name__ == "__main__":
    sys.exit(main())
