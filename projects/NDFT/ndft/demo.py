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
from vantage.media.images import find_images
from vantage.models.jobs import Job
from vantage.synthetic.datasets import render_video
from vantage.synthetic.plan import Plan

logger = logging.getLogger(__name__)

PLAN = Plan(towns=4, frames=3)
_DRAWN = 9
_CLIP_FRAMES, _CLIP_FPS, _CLIP_SHOT = 60, 15, 4


def run_demo(output: Path, opts: Sequence[str] = (), plan: Plan = PLAN) -> Comparison:
    """Fills `output` with town/, baseline/, ndft/, comparison.html, drawn/, flight/ and tracked/.

    Args:
        opts: config keys and values for both runs.
    """
    town = render_town(output, plan)

    def job(name: str, *own: str) -> Job:
        return Job("demo", str(town), "test", resume=True, opts=[*opts, *own, "OUTPUT_DIR", str(output / name)])

    logger.info("Training two detectors. They differ only in that one is told the scale, from the flight logs")
    train_side_by_side(NDFT(), [job("baseline", "INPUT.RANGING.ENABLED", "False"), job("ndft")])
    comparison = compare([f"baseline={output / 'baseline'}", f"with-logs={output / 'ndft'}"])
    write_comparison(output / "comparison.html", comparison)
    detector, frames = load_detector(output / "ndft", scale=1), find_images(town / "images" / "test")
    predict(detector, Footage(frames[:: plan.frames][:_DRAWN], output / "drawn"))

    logger.info("Tracking a flight over a town that they have not seen")
    if not (video := output / "flight" / "flight.mp4").exists():
        render_video(video, replace(plan, frames=_CLIP_FRAMES, fps=_CLIP_FPS), "test", min(_CLIP_SHOT, plan.shots - 1))
    predict(detector, Footage([video], output / "tracked"), tracker="botsort")
    return comparison
