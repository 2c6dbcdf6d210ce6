"""From nothing to two compared detectors and a tracked clip, in a rendered town: the work of `ndft demo`."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ndft.compare import Comparison, compare
from ndft.project import NDFT
from ndft.reports.comparison import write_comparison
from vantage.detect import load_detector
from vantage.detect.predict import predict
from vantage.engine.demo import render_town, train_side_by_side
from vantage.footage.arguments import Footage
from vantage.mapping.atlas import MapOptions
from vantage.media.images import find_images
from vantage.models.jobs import Job
from vantage.synthetic.datasets import render_video
from vantage.synthetic.plan import Plan

logger = logging.getLogger(__name__)

PLAN = Plan(towns=4, frames=3)
_DRAWN = 9
_CLIP_FRAMES, _CLIP_FPS = 60, 15


def run_demo(output: Path, opts: Sequence[str] = (), plan: Plan = PLAN) -> Comparison:
    """Fills `output` with town/, warmup/, baseline/, ndft/, comparison.html, drawn/, flight/ and tracked/.

    Args:
        opts: config keys and values for every run.
    """
    town = render_town(output, plan)

    def job(preset: str, name: str, *own: str) -> Job:
        folder = "OUTPUT_DIR", str(output / name)
        return Job(preset, str(town), "test", resume=True, opts=["TEST.SCALE", "1", *opts, *own, *folder])

    logger.info("Warming up one detector")
    train_side_by_side(NDFT(), [job("demo-warmup", "warmup", "DATASETS.TEST", "()")])
    logger.info("Going on from it twice. The two differ only in that one takes the scale from the flight logs")
    start = "MODEL.WEIGHTS", str(output / "warmup")
    without_logs = "INPUT.RANGING.ENABLED", "False"
    train_side_by_side(NDFT(), [job("demo", "baseline", *start, *without_logs), job("demo", "ndft", *start)])
    comparison = compare([f"baseline={output / 'baseline'}", f"with-logs={output / 'ndft'}"])
    write_comparison(output / "comparison.html", comparison)
    detector, frames = load_detector(output / "ndft", scale=1), find_images(town / "images" / "test")
    predict(detector, Footage(frames[:: plan.frames][:_DRAWN], output / "drawn"))

    logger.info("Tracking a flight over a town that they have not seen")
    if not (video := output / "flight" / "flight.mp4").exists():
        render_video(video, replace(plan, frames=_CLIP_FRAMES, fps=_CLIP_FPS), "test")
    predict(detector, Footage([video], output / "tracked"), mapping=MapOptions())
    return comparison
