"""From nothing to a segmenter for every pose, on a rendered town: the work of `viewseg demo`."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vantage.engine.demo import render_town, train_side_by_side
from vantage.footage.arguments import Footage
from vantage.models.jobs import Job
from vantage.synthetic.plan import Plan
from viewseg.predict import predict
from viewseg.project import ViewSeg, load_segmenter

logger = logging.getLogger(__name__)

PLAN = Plan.with_defaults(kind="climbs", towns=3, shots=6, size=(240, 160))


def run_demo(output: Path, opts: Sequence[str] = (), plan: Plan = PLAN) -> dict[str, Any]:
    """Fills `output` with town/, street-only/, viewseg/ and drawn/. Returns both runs' results.

    Args:
        opts: config keys and values for both runs.
    """
    town, arms = render_town(output, plan), {"street-only": ["VIEWSEG.LABELS", "street"], "viewseg": []}
    logger.info("Training on the street's labels alone, and with labels carried up from them, side by side")
    jobs = [
        Job("demo", str(town), "test", resume=True, opts=[*opts, *own, "OUTPUT_DIR", str(output / name)])
        for name, own in arms.items()
    ]
    train_side_by_side(ViewSeg(), jobs)
    climb = min((town / "images" / "test").iterdir())
    predict(load_segmenter(output / "viewseg"), Footage(sorted(climb.iterdir())[::3], output / "drawn"))
    return {name: json.loads((output / name / "results.json").read_text()) for name in arms}
