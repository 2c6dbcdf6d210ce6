"""The `viewseg` command. Each subcommand imports what it needs, so that `--help` answers without torch."""

import argparse
import shlex
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from vantage import options
from vantage.errors import InputError
from vantage.footage.arguments import add_footage_arguments, footage_from
from vantage.models.jobs import add_job_arguments, evaluation_from, job_from
from vantage.ranks import own_device
from vantage.terminal import Command, figure, print_table, run_subcommand

_CLASSES = "a classes.txt, camvid, cityscapes-label-ids or cityscapes-train-ids"
_NEXT = """
Open these in a browser:
  {report}   accuracy by pose and class, and overlays
  {drawn}/                one climb, drawn

Then try these commands, which are in {bin}:
  vantage render DIR --kind climbs                  a larger town, at full size
  viewseg train --config-file fast --dataset DIR    a full-length run
  viewseg propagate VIDEO --labels MASKS --output OUT   labels for your own climb"""


def _demo(args: argparse.Namespace) -> None:
    from viewseg.demo import run_demo

    runs = run_demo(args.output, args.opts)
    keys = ("mIoU", "pixel_accuracy")
    named = [{f"pose {pose}": one for pose, one in run["conditions"]["pose"].items()} for run in runs.values()]
    poses = [[name, *(figure(run[name][key]) for run in named for key in keys)] for name in named[0]]
    overall = ["overall", *(figure(run["overall"][key]) for run in runs.values() for key in keys)]
    header = ["", *(f"{name} {key.replace('_', ' ')}" for name in runs for key in keys)]
    print_table("In a synthetic town that neither has seen", header, [poses, [overall]])
    print("They differ in their labels alone: viewseg also trains on those that optical flow carried up each climb.")
    report, drawn = (shlex.quote(str(args.output / name)) for name in ("viewseg/report.html", "drawn"))
    print(_NEXT.format(report=report, drawn=drawn, bin=Path(sys.executable).parent))


def _train(args: argparse.Namespace) -> None:
    from viewseg.project import ViewSeg

    ViewSeg().run(job_from(args))


def _eval(args: argparse.Namespace) -> None:
    from viewseg.project import ViewSeg

    ViewSeg().run(evaluation_from(args))


def _foreign_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model-classes", default="", metavar="WHAT", help=f"for someone else's model: {_CLASSES}")
    parser.add_argument(
        "--model-config", default="", metavar="FILE", help="its Detectron2 config, or an ONNX file's mean and std"
    )


def _predict_arguments(parser: argparse.ArgumentParser) -> None:
    add_footage_arguments(parser)
    _foreign_arguments(parser)


def _predict(args: argparse.Namespace) -> int:
    from vantage.geometry.views import require_scale
    from viewseg.predict import predict
    from viewseg.project import load_segmenter

    footage = footage_from(args)
    segmenter = load_segmenter(
        args.model, own_device(args.device), args.model_classes, args.model_config, not args.no_tile
    )
    segmenter.factor = require_scale(args.scale) or segmenter.factor
    run = predict(segmenter, footage, args.classes)
    if run.ranks.own:
        return 0
    print(f"Segmented {run.summary()}. Results are in {args.output}")
    return 2 if run.skipped else 0


def _propagate_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("frames", metavar="FRAMES", type=Path, help="a folder of one sequence's frames, or a video")
    parser.add_argument("--labels", metavar="DIR", type=Path, help="masks for any of the frames, under their names")
    parser.add_argument("--output", metavar="DIR", type=Path, required=True, help="gets a PNG a frame; 255 is unknown")
    parser.add_argument("--classes", default="", metavar="WHAT", help=f"what the masks hold: {_CLASSES}")
    parser.add_argument("--flow", choices=("dis", "farneback"), default="dis", help="default: dis")
    parser.add_argument("--model", help="instead of --labels, a model that labels the first frame")
    _foreign_arguments(parser)


def _propagate(args: argparse.Namespace) -> None:
    if bool(args.labels) == bool(args.model):
        raise InputError("Say where the labels come from, with either --labels or --model.")
    from viewseg.labels.propagate import propagate

    labels = args.labels
    if args.model:
        from viewseg.project import load_segmenter

        labels = load_segmenter(args.model, "auto", args.model_classes, args.model_config)
    done = propagate(args.frames, labels, args.output, args.classes, args.flow)
    print(
        f"Wrote {done.frames} masks to {args.output}, from {done.labelled} labelled frames through {done.keyframes} "
        f"keyframes. {done.coverage:.0%} of the other frames' pixels have a label."
    )


def _export(args: argparse.Namespace) -> None:
    from viewseg.export import export

    agreement = export(args.model, args.output, args.int8, args.images)
    print(f"Wrote {args.output}. On sample images of several sizes it repeats {agreement:.1%} of PyTorch's pixels.")


COMMANDS = {
    "demo": Command(
        "render climbs, and train from the street's labels with and without carrying them up",
        partial(options.add_demo_options, output="output/viewseg-demo"),
        _demo,
    ),
    "train": Command("train on the street, carry the labels up, and train on every pose", add_job_arguments, _train),
    "eval": Command("score a model for each pose: viewseg eval MODEL --dataset DIR", add_job_arguments, _eval),
    "predict": Command("segment images and videos, and draw them", _predict_arguments, _predict),
    "propagate": Command("carry labels through a sequence of frames", _propagate_arguments, _propagate),
    "export": Command("write a model as ONNX, and check it", options.add_export_options, _export),
}


def main(argv: Sequence[str] | None = None) -> int:
    return run_subcommand("viewseg", "Street labels in, a segmenter for every pose out.", COMMANDS, argv)


if __name__ == "__main__":
    sys.exit(main())
