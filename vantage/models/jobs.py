"""The arguments of `train_net.py`, which each project's `train` and `eval` share. No torch here."""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

NEEDS_CONFIG = "Training needs --config-file: a YAML file, or a preset's name such as fast."


@dataclass(frozen=True)
class Machines:
    """How many train together, which one this is, and where the first listens."""

    count: int = 1
    own: int = 0
    address: str = "auto"


@dataclass(frozen=True)
class Job:
    """A training or evaluation run, as the command line states it.

    Attributes:
        config_file: a YAML file or a preset's name. Evaluation can do without, given MODEL.WEIGHTS.
        dataset: a folder, which sets the splits and the classes.
        split: the folder's split to score; by default `val`, or `test` where there is no `val`.
        opts: config keys and values in turn.
        model_classes: for scoring someone else's detector, its class names.
        tuned: for scoring a detector, a file that `ndft tune` wrote.
        class_map: for scoring, new classes from the model's and the dataset's.
    """

    config_file: str = ""
    dataset: str | None = None
    split: str | None = None
    eval_only: bool = False
    resume: bool = False
    num_gpus: int = 1
    opts: Sequence[str] = ()
    model_classes: Sequence[str] = ()
    tuned: str = ""
    class_map: Mapping[str, Sequence[str]] = field(default_factory=dict)
    machines: Machines = Machines()


def add_job_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config-file", default="", metavar="FILE", help="a YAML file, or a preset's name such as fast"
    )
    parser.add_argument("--dataset", metavar="DIR", help="a dataset folder; sets the splits and the classes")
    parser.add_argument("--split", metavar="NAME", help="the split of --dataset to score (default: val, else test)")
    parser.add_argument("--eval-only", action="store_true", help="score MODEL.WEIGHTS, or the model in OUTPUT_DIR")
    parser.add_argument("--resume", action="store_true", help="continue the run in OUTPUT_DIR")
    parser.add_argument("--num-gpus", type=int, default=1, metavar="N", help="processes to train with, one a GPU")
    parser.add_argument("--num-machines", type=int, default=1, metavar="N", help="each runs --num-gpus processes")
    parser.add_argument("--machine-rank", type=int, default=0, metavar="N", help="this machine's number, from 0")
    parser.add_argument("--dist-url", default="auto", metavar="URL", help="the first machine's, as tcp://HOST:PORT")
    parser.add_argument("opts", nargs="*", metavar="KEY VALUE", help="config values, such as SOLVER.MAX_ITER 500")


def job_from(args: argparse.Namespace) -> Job:
    job = Job(args.config_file, args.dataset, args.split, args.eval_only, args.resume, args.num_gpus, args.opts)
    return replace(job, machines=Machines(args.num_machines, args.machine_rank, args.dist_url))


def evaluation_from(args: argparse.Namespace) -> Job:
    """A project's `eval` takes the model as its first argument."""
    return replace(
        job_from(args), eval_only=True, opts=["MODEL.WEIGHTS", *args.opts] if len(args.opts) % 2 else args.opts
    )
