"""The `ndft` command. Each subcommand imports what it needs, so that `--help` answers without torch."""

import argparse
import json
import logging
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from vantage import options
from vantage.engine.arguments import add_job_arguments, job_from
from vantage.errors import InputError
from vantage.terminal import Command, run_subcommand

logger = logging.getLogger("ndft.cli")


def _train(args: argparse.Namespace) -> None:
    from ndft.project import NDFT

    NDFT().run(job_from(args))


def _eval(args: argparse.Namespace) -> None:
    from ndft.project import NDFT

    opts = ["MODEL.WEIGHTS", *args.opts] if len(args.opts) % 2 else args.opts
    NDFT().run(replace(job_from(args), eval_only=True, opts=opts))


def _predict_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a run folder or a checkpoint")
    parser.add_argument("inputs", metavar="INPUT", nargs="+", type=Path, help="images, and folders of them")
    parser.add_argument(
        "--output", metavar="DIR", type=Path, required=True, help="for detections.json and the drawings"
    )
    parser.add_argument("--threshold", type=float, default=0.5, help="the lowest score to draw (default: 0.5)")
    parser.add_argument("--no-draw", action="store_true", help="write detections.json only")
    parser.add_argument("--device", default="auto", help="cpu, cuda or cuda:N (default: a GPU if there is one)")


def _predict(args: argparse.Namespace) -> int:
    if not 0 <= args.threshold <= 1:
        raise InputError(f"--threshold is {args.threshold:g}, but scores lie between 0 and 1.")
    from ndft.predict import predict_files
    from ndft.project import load_predictor

    predictor = load_predictor(args.model, args.device)
    outcome = predict_files(predictor, args.inputs, args.output, args.threshold, drawn=not args.no_draw)
    skipped = f"; {len(outcome.skipped)} could not be read" if outcome.skipped else ""
    print(f"Found {outcome.objects} objects in {outcome.images} images{skipped}. Results are in {args.output}")
    return 2 if outcome.skipped else 0


def _score_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="DIR", type=Path, help="the dataset; its images are not needed")
    parser.add_argument("results", metavar="RESULTS", type=Path, help="COCO results JSON, or a folder of results")
    parser.add_argument("--split", help="default: the one that the results are for")
    parser.add_argument("--protocol", choices=("coco", "uavdt", "visdrone"), help="default: the dataset's own")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    options.add_dataset_options(parser)


def _score(args: argparse.Namespace) -> None:
    from ndft.scoring.files import score_files
    from ndft.scoring.summary import print_scores

    classes, nuisances = options.class_map(args), options.nuisance_entries(args)
    results = score_files(args.dataset, args.results, args.split, args.protocol, classes, nuisances)
    for warning in results["warnings"]:
        logger.warning(warning)
    if args.json:
        print(json.dumps(results, indent=2))
    else:
        print_scores(results["split"], results)


COMMANDS = {
    "train": Command("train a detector, then score it for each condition", add_job_arguments, _train),
    "eval": Command("score a model for each condition: ndft eval MODEL --dataset DIR", add_job_arguments, _eval),
    "predict": Command("find objects in images, and draw them", _predict_arguments, _predict),
    "score": Command("score any detector's results for each condition", _score_arguments, _score),
}


def main(argv: Sequence[str] | None = None) -> int:
    return run_subcommand("ndft", "A detector whose features hide altitude, view angle and light.", COMMANDS, argv)


if __name__ == "__main__":
    sys.exit(main())
