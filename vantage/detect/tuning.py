"""Find on labelled frames how a detector is best run: the work of `ndft tune`."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import supervision as sv

from vantage.data.annotations import all_boxes
from vantage.data.classes import ClassMap, match_classes, merge_classes, require_known
from vantage.data.dataset import Dataset, Record, labelled_size
from vantage.data.folder import open_dataset
from vantage.data.provenance import TrainedOn
from vantage.detect.detector import Detector
from vantage.detect.merging import Rows
from vantage.detect.pipeline import ClipPipeline, Pipeline
from vantage.detect.planning import Plan, Scaling, plan_views
from vantage.detect.renaming import Renamed, dataset_merges
from vantage.detect.tuned import Tuned
from vantage.errors import InputError
from vantage.files import write_text
from vantage.geometry.ranging import Ranging
from vantage.geometry.samples import Sample, spread
from vantage.outputs import Outputs
from vantage.scoring.boxes import BoxTable
from vantage.scoring.protocols import coco
from vantage.scoring.results import detection_rows
from vantage.scoring.summary import score
from vantage.terminal import track

_WORTH = 1.1  # a change must raise AP by this factor, or it may be chance
_STEP, _MOST_STEPS = math.sqrt(2), 4


@dataclass(frozen=True)
class Tuning:
    """`tried` holds each setting's AP on the frames."""

    best: Tuned
    tried: dict[str, float]
    frames: int

    @property
    def chosen(self) -> str:
        return _describe(self.best)


def tune_to_file(
    detector: Detector, root: Path, output: Path, split: str | None, classes: ClassMap, most_frames: int
) -> Tuning:
    """`classes` are new ones from the model's and the dataset's."""
    if most_frames < 1:
        raise InputError(f"--frames is {most_frames}, but must be at least 1.")
    dataset = open_dataset(root, {} if classes else detector.spec.merges)
    if classes:
        detector = Renamed(detector, classes, dataset.classes)
        dataset = merge_classes(dataset, dataset_merges(classes, dataset.classes))
    split = dataset.require(split or dataset.scored_split or next(iter(dataset.splits)))
    with Outputs(output.parent, f"tune {output.name}", [output.name]) as outputs:
        tuning = tune(Pipeline(detector), dataset, split, most_frames)
        write_text(outputs.draft / output.name, tuning.best.to_text())
    return tuning


def tune(pipeline: Pipeline, dataset: Dataset, split: str, most_frames: int = 100) -> Tuning:
    """Tries the scale and then ranging, on a spread of the frames of the commonest size."""
    require_known(pipeline.classes, dataset.classes, str(dataset.root), advice="Map them with --class NEW=OLD,OLD.")
    trial = _Trial(pipeline, dataset.classes, dataset.records(split), most_frames)
    start = ClipPipeline(pipeline, split, trial.samples, is_quiet=True).scaling(trial.samples[0])
    size, usual = trial.samples[0].camera.size, Ranging.usual_of([sample.camera for sample in trial.samples])
    spec = pipeline.spec
    if trained := spec.ranging:  # it keeps its ranging, which a few flights cannot speak against
        pairs = zip(astuple(usual)[:3], astuple(trained)[:3], strict=True)
        usual = Ranging(*(theirs if math.isnan(own) else own for own, theirs in pairs))
    zooms = [start.zoom(spec, sample.camera, sample.camera.centre) for sample in trial.samples]
    scale = round(spec.usual_scale(size) * math.exp(np.log(zooms).mean()), 6)
    best = trial.climb(Tuned(size, scale, usual, bool(trained), tuned_on=TrainedOn.of(trial.records)))
    if not (trained or (math.isnan(usual.height_m) and math.isnan(usual.pitch_deg))):
        ranged = trial.climb(replace(best, ranging=True))
        best = ranged if trial.ap(ranged) > _WORTH * trial.ap(best) else best
    return Tuning(best, trial.tried, len(trial.records))


class _Trial:
    def __init__(self, pipeline: Pipeline, classes: Sequence[str], records: Sequence[Record], most: int) -> None:
        samples = [Sample.of_file(one["file_name"], one["conditions"], labelled_size(one)) for one in records]
        sizes = Counter(sample.camera.size for sample in samples).most_common(1)
        rows = [row for row, sample in enumerate(samples) if sample.camera.size == sizes[0][0]]
        rows = list(itertools.islice(spread(rows), most))
        self.records, self.samples = [records[row] for row in rows], [samples[row] for row in rows]
        if not len(all_boxes(self.records, crowds=False)[1]):
            raise InputError("These frames have no boxes to tune on.")
        self._pipeline, self._classes = pipeline, classes
        self.labels = np.array(match_classes(pipeline.classes, classes))
        self.tried: dict[str, float] = {}
        self._found: Callable[[int, Plan], Rows] = cache(lambda row, plan: pipeline.run(self.samples[row].read(), plan))

    def climb(self, start: Tuned) -> Tuned:
        for step in (_STEP, 1 / _STEP):
            best = start
            for _ in range(_MOST_STEPS):
                if self.ap(best) * _WORTH >= self.ap(other := replace(best, scale=round(best.scale * step, 4))):
                    break
                best = other
            if best is not start:
                return best
        return start

    def ap(self, tuned: Tuned) -> float:
        if (name := _describe(tuned)) not in self.tried:
            rows = track(range(len(self.samples)), name, len(self.samples))
            table = BoxTable.concatenate([detection_rows(row, self._detect(tuned, row)) for row in rows])
            self.tried[name] = score(self.records, table[table.label >= 0], self._classes, [], coco()).overall.scores[
                "AP"
            ]
        return self.tried[name]

    def _detect(self, tuned: Tuned, row: int) -> sv.Detections:
        spec, camera = tuned.applied(self._pipeline.spec), self.samples[row].camera
        found = self._pipeline.detections(self._found(row, plan_views(spec, Scaling(ranging=spec.ranging), camera)))
        found.class_id = self.labels[found.class_id]
        return found


def _describe(tuned: Tuned) -> str:
    return f"scale {tuned.scale:.3g}" + ", by distance" * tuned.ranging
