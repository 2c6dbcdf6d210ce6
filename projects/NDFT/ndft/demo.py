"""From nothing to two compared detectors, on a rendered town: the work of `ndft demo`."""

import logging
from collections.abc import Sequence
from pathlib import Path

from ndft.compare import Comparison, compare
from ndft.project import NDFT
from ndft.reports.comparison import write_comparison
from vantage.detect import load_detector
from vantage.detect.predict import predict
from vantage.engine.demo import render_town, train_side_by_side
from vantage.footage.arguments import Footage
from vantage.media.images import find_images
from vantage.models.jobs import Job
from vantage.synthetic.plan import Plan

logger = logging.getLogger(__name__)

PLAN = Plan(towns=4, frames=3)
_DRAWN = 9


def run_demo(output: Path, opts: Sequence[str] = (), plan: Plan = PLAN) -> Comparison:
    """Fills `output` with town/, warmup/, baseline/, ndft/, drawn/ and comparison.html.

    Args:
        opts: config keys and values for every run.
    """
    town = render_town(output, plan)

    def job(preset: str, name: str, *own: str) -> Job:
        return Job(preset, str(town), "test", resume=True, opts=[*opts, *own, "OUTPUT_DIR", str(output / name)])

    logger.info("Warming up one detector")
    train_side_by_side(NDFT(), [job("demo-warmup", "warmup", "DATASETS.TEST", "()")])
    logger.info("Going on from it side by side: as a baseline, and with ranging and the adversary, which use the logs")
    start = "MODEL.WEIGHTS", str(output / "warmup")
    without_logs = "NDFT.GAMMA", "{}", "INPUT.RANGING.ENABLED", "False"
    train_side_by_side(NDFT(), [job("demo", "baseline", *start, *without_logs), job("demo", "ndft", *start)])
    comparison = compare([f"baseline={output / 'baseline'}", f"ranging+adversary={output / 'ndft'}"])
    write_comparison(output / "comparison.html", comparison)
    frames = find_images(town / "images" / "test")
    predict(load_detector(output / "ndft"), Footage(frames[:: plan.frames][:_DRAWN], output / "drawn"))
    return comparison
