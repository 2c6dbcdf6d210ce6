"""Each kind of work beside what a user would pick instead: `make bench`. docs/performance.md has the method."""

import argparse
import contextlib
import logging
import os
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import commands
import inference
import segmenting
import torch
import training
from timing import Bench

from ndft.project import NDFT
from vantage.data.folder import open_dataset
from vantage.models.jobs import Job
from vantage.terminal import run_command

PARTS = {
    "steps": training.fast_steps,
    "predict": inference.fast_predictions,
    "video": inference.large_video,
    "stock-training": training.stock_steps,
    "stock-inference": inference.stock_weights,
    "viewseg": segmenting.presets,
    "paper": training.paper_steps,
    "accurate": training.accurate_run,
}
_ON_A_GPU = ["steps", "predict", "paper", "accurate"]
_ON_A_CPU = [*(name for name in PARTS if name not in ("paper", "accurate")), "commands"]
_NEED_A_MODEL = {"predict", "video", "commands"}


def print_rows(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """In Markdown, each as soon as it is measured."""
    print("\n|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    for row in rows:
        print("|", " | ".join(row), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hit_uav", type=Path, help="HIT-UAV's folder, from `vantage download hit-uav`")
    parser.add_argument("--peers", type=Path, required=True, help="the Python of the peers' environment")
    parser.add_argument("--model", type=Path, default=Path("output/fast"), help="a run of `fast`; trained if missing")
    parser.add_argument("--yolo-weights", type=Path, metavar="DIR", help="holds yolo11n.pt and yolo11s.pt")
    parser.add_argument(
        "--only", nargs="+", choices=[*PARTS, "commands"], default=_ON_A_GPU if torch.cuda.is_available() else _ON_A_CPU
    )
    parser.add_argument("--two-stage", type=Path, metavar="RUN", help="a run of `light-rcnn`; else a short one is made")
    parser.add_argument("--rehearse", action="store_true", help="at the smallest size, only to see that it runs")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each contender takes (default: 3)")
    args = parser.parse_args()
    open_dataset(args.hit_uav)
    if _NEED_A_MODEL & set(args.only) and not (args.model / "results.json").exists():
        with contextlib.redirect_stdout(sys.stderr):
            NDFT().run(Job("fast", str(args.hit_uav), resume=True, opts=["OUTPUT_DIR", str(args.model)]))
    logging.disable(logging.WARNING)
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else torch.backends.cpu.get_cpu_capability()
    print(f"{device}; cores: {len(os.sched_getaffinity(0))}, threads: {torch.get_num_threads()}")
    with tempfile.TemporaryDirectory() as scratch:
        weights = args.yolo_weights and args.yolo_weights.resolve()
        bench = Bench(
            args.hit_uav.resolve(),
            args.model,
            Path(scratch),
            args.peers.absolute(),
            weights,
            args.rounds,
            args.two_stage,
            args.rehearse,
        )
        if parts := [PARTS[name] for name in args.only if name in PARTS]:
            header = "Work", "Peer", "Ours", "Theirs", "Speed-up", "Accuracy"
            print_rows(header, (row.cells() for part in parts for row in part(bench)))
        if "commands" in args.only:
            print_rows(commands.HEADER, commands.table(bench))


if __name__ == "__main__":
    sys.exit(run_command(main))
