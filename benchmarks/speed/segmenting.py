"""The rows on ViewSeg."""

from collections.abc import Iterator
from functools import partial

from timing import Bench, Row, stepping, warmed

from vantage.media.images import find_images, read_image
from vantage.models.jobs import Job
from vantage.synthetic.datasets import render_dataset
from vantage.synthetic.plan import Plan
from viewseg.project import ViewSeg
from viewseg.segmenter import segmenter_for


def presets(bench: Bench) -> Iterator[Row]:
    """A whole run's time is a step's, times the preset's steps: `paper` would take days on a CPU."""
    render_dataset(climbs := bench.scratch / "climbs", Plan.with_defaults(kind="climbs", towns=1, shots=1))
    opts = "OUTPUT_DIR", str(bench.scratch / "no")
    trainers = {name: ViewSeg().prepare_training(Job(name, str(climbs), opts=opts)) for name in ("fast", "paper")}
    image = read_image(find_images(climbs / "images")[0])
    segmenters = {name: segmenter_for(one.cfg, one.model) for name, one in trainers.items()}
    times = bench.medians({name: warmed(partial(one, image), 1) for name, one in segmenters.items()})
    yield Row("ViewSeg `fast`, a 480×320 frame", "`paper`", times["fast"], times["paper"])
    times = bench.medians({name: stepping(one, 1) for name, one in trainers.items()})
    yield Row("ViewSeg `fast`, a step", "`paper`", times["fast"], times["paper"])
    whole = [times[name] * one.cfg.SOLVER.MAX_ITER for name, one in trainers.items()]
    yield Row("… times the preset's steps", "`paper`", whole[0], whole[1])
