"""Run a detector on images and videos: the work of `ndft predict`."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import supervision as sv

from vantage.data import provenance
from vantage.detect.drawing import draw
from vantage.detect.merging import survivors
from vantage.detect.pipeline import ClipPipeline, Pipeline
from vantage.detect.track_files import COUNTS, TRACKS, TrackFiles, mot_name
from vantage.errors import InputError
from vantage.files import open_text
from vantage.footage.arguments import Footage
from vantage.footage.clips import Clip
from vantage.footage.frames import Frame
from vantage.footage.stream import FootageRun, Record, Step, Task
from vantage.geometry import Camera
from vantage.geometry.samples import Sample
from vantage.media import video
from vantage.media.images import Pixels
from vantage.outputs import Outputs
from vantage.scoring.results import DETECTIONS, detection_rows, writing_coco_results

logger = logging.getLogger(__name__)

type _Result = tuple[sv.Detections, sv.Detections]  # all that was found, and what is shown

_SAME_BOX = 0.9  # a box that is offered under two classes is drawn and counted as the likelier one
_FOLDER_FPS = 30


@dataclass(frozen=True)
class Outcome:
    """`objects` counts by class the boxes at or above the threshold, or with a tracker the distinct objects."""

    run: FootageRun
    objects: Counter[str]


def predict(
    pipeline: Pipeline,
    footage: Footage,
    threshold: float = 0.5,
    classes: Sequence[str] = (),
    tracker: str | None = None,
) -> Outcome:
    """The threshold applies to drawing and tracking. Each video, and each folder of images, is tracked on its own."""
    task = _Detecting(pipeline.keeping(classes), run := FootageRun(footage), threshold, tracker)
    run.run(task)
    if task.unranged:
        logger.warning(
            "%d of the %d frames have no altitude or pitch that this model can use, and it would find more with them. "
            "Put each video's log beside it, or state them: --set altitude_m=80 --set pitch_deg=-60 (down is minus).",
            *(task.unranged, run.frames),
        )
    return Outcome(run, task.objects)


class _Detecting(Task[_Result]):
    outdated = (provenance.FILE_NAME, TRACKS, COUNTS, "mot/*.txt")

    def __init__(self, pipeline: Pipeline, run: FootageRun, threshold: float, tracker: str | None) -> None:
        self._pipeline, self._run, self._threshold, self._tracker = pipeline, run, threshold, tracker
        track_names = [TRACKS, COUNTS, *(mot_name(clip.name) for clip in run.clips)] if tracker else []
        self.names, self.needs_order = [DETECTIONS, provenance.FILE_NAME, *track_names], bool(tracker)
        self.objects, self.unranged, self.ahead_px = Counter[str](), 0, pipeline.spec.ahead_px

    def begin(self, clip: Clip, folder: Path, is_first: bool) -> Step[_Result]:
        def step(frame: Frame, image: Pixels) -> tuple[_Result, Callable[[], Pixels]]:
            shown = show(found := detect.detect(_sample(frame, image)), image)
            return (found, shown), partial(draw, image, shown, self._pipeline.classes)

        are_stills = not (clip.is_video or self._tracker)
        self._clip = detect = ClipPipeline(self._pipeline, clip.name, self._run.samples(clip), are_stills, not is_first)
        show: Callable[[sv.Detections, Pixels], sv.Detections] = self._surest
        if self._tracker:
            from vantage.detect.tracking import Tracker

            show = Tracker(self._tracker, _rate(clip) / self._run.footage.stride, self._threshold)
        return step

    def look_ahead(self, frames: Sequence[tuple[Frame, Pixels]]) -> None:
        self._clip.look_ahead([_sample(*frame) for frame in frames])

    def open(self, outputs: Outputs, files: ExitStack) -> None:
        folder, spec = outputs.draft, self._pipeline.spec
        spec.trained_on.write(folder)
        writer = writing_coco_results(folder / DETECTIONS, spec.category_ids, spec.classes, spec.merges)
        self._add_detections = files.enter_context(writer)
        if self._tracker:
            self._tracks = TrackFiles(folder, files.enter_context(open_text(folder / TRACKS)), self._run.columns)

    @contextmanager
    def recording(self, clip: Clip) -> Iterator[Record[_Result]]:
        def record(frame: Frame, image_id: int, result: _Result) -> None:
            found, shown = result
            known = {column: frame.conditions[column] for column in self._run.columns if column in frame.conditions}
            timing = {"frame": frame.number, "time_s": frame.time_s} | known if clip.is_video else {}
            self._add_detections(
                {"image_id": image_id, "file_name": frame.source.name} | timing, detection_rows(0, found)
            )
            self.unranged += bool(ranging and not ranging.knows(Camera.of(frame.conditions, (1, 1))))
            if self._tracker:
                add_tracks(frame, shown)
            else:
                self.objects.update(classes[label] for label in np.asarray(shown.class_id))

        classes, ranging = self._pipeline.classes, self._pipeline.spec.ranging if self._pipeline.ranging else None
        if not self._tracker:
            yield record
            return
        with self._tracks.clip(clip.name, classes) as add_tracks:
            yield record
        self.objects.update(self._tracks.counts[clip.name])

    def _surest(self, found: sv.Detections, image: Pixels) -> sv.Detections:
        scores = np.asarray(found.confidence)
        rows = np.flatnonzero(scores >= self._threshold)
        return found.select(rows[survivors(found.xyxy[rows], scores[rows], _SAME_BOX)])


def _sample(frame: Frame, image: Pixels) -> Sample:
    source = frame.source
    return Sample.of_image(image, frame.conditions, str(frame.number if source.is_video else source.path))


def _rate(clip: Clip) -> float:
    try:
        return float(video.describe(clip.sources[0].path).fps) if clip.is_video else _FOLDER_FPS
    except InputError:  # the stream names it
        return _FOLDER_FPS
