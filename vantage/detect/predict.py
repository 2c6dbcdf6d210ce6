"""Run a detector on images and videos: the work of `ndft predict`."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import supervision as sv

from vantage.data import provenance
from vantage.detect.clip_tracks import ClipTracks
from vantage.detect.drawing import draw
from vantage.detect.merging import surest
from vantage.detect.mosaics import MosaicRun
from vantage.detect.pipeline import ClipPipeline, Pipeline
from vantage.detect.prelabels import Prelabels
from vantage.detect.thresholds import Thresholds
from vantage.detect.track_files import TRACKS, TrackFiles, mot_name
from vantage.detect.tracking import GROUND
from vantage.errors import InputError
from vantage.files import open_text, write_text
from vantage.footage.arguments import Footage
from vantage.footage.clips import Clip
from vantage.footage.frames import Frame
from vantage.footage.stream import FootageRun, Record, Settlement, Step, Task
from vantage.geometry import Camera, earth
from vantage.geometry.ground import Ground
from vantage.geometry.samples import Sample
from vantage.mapping import atlas
from vantage.mapping.atlas import Atlas, MapOptions
from vantage.mapping.charts import Chart, chart_of
from vantage.mapping.flights import COLUMNS
from vantage.mapping.photos import Photo
from vantage.mapping.sightings import Sightings
from vantage.media import video
from vantage.media.images import Pixels
from vantage.media.mosaic import Mosaic
from vantage.outputs import Outputs
from vantage.scoring.results import DETECTIONS, detection_rows, writing_coco_results

logger = logging.getLogger(__name__)

COUNTS = "counts.json"
_OUTDATED = (provenance.FILE_NAME, TRACKS, COUNTS, "mot/*.txt", *atlas.NAMES)
_FOLDER_FPS = 30
_LONGEST_STEP_S = 0.5
_SURVEY_M = 1.0  # images that are taken further apart are not a video's frames


@dataclass(frozen=True)
class Outcome:
    """`objects` counts by class the boxes that reach the threshold; with a tracker or a map, the distinct objects."""

    run: FootageRun
    objects: Counter[str]


@dataclass(frozen=True)
class _Result:
    """All that was found in a frame, what is shown, and what it adds to the map."""

    found: sv.Detections
    shown: sv.Detections
    mapped: Photo | Chart | None = None
    size: tuple[int, int] = (0, 0)


def predict(
    pipeline: Pipeline,
    footage: Footage,
    threshold: float | None = None,
    classes: Sequence[str] = (),
    tracker: str | None = None,
    mapping: MapOptions | None = None,
    labels: str | None = None,
) -> Outcome:
    """
    Args:
        threshold: for drawing, tracking, the map and pre-labels. By default, each class's that the model stores.
        tracker: its kind. Each video, and each folder of images, is tracked on its own.
        mapping: also put the objects on a map, for which videos are tracked in any case.
        labels: `coco`, `yolo` or `voc`, to write the frames and their pre-labels in place of drawings.
    """
    run = FootageRun(replace(footage, drawn=footage.drawn and not labels), mosaics=True)
    prelabels = Prelabels(labels, run.sources, footage.output) if labels else None
    task = _Detecting(
        pipeline.keeping(classes), run, Thresholds.of(threshold, pipeline.spec), tracker, mapping, prelabels
    )
    run.run(task)
    if task.unranged:
        logger.warning(
            "%d of the %d frames have no altitude or pitch that this model can use, and it would find more with them. "
            "Put each video's log beside it, or state them: --set altitude_m=80 --set pitch_deg=-60 (down is minus).",
            *(task.unranged, run.frames),
        )
    return Outcome(run, task.objects)


class _Detecting(Task[_Result]):
    def __init__(
        self,
        pipeline: Pipeline,
        run: FootageRun,
        threshold: Thresholds,
        tracker: str | None,
        mapping: MapOptions | None,
        prelabels: Prelabels | None,
    ) -> None:
        self._pipeline, self._run, self._threshold, self._mapping = pipeline, run, threshold, mapping
        self._tracker, self._tracked = (
            tracker or GROUND,
            {clip.name for clip in run.clips if self._suits(clip, bool(tracker))},
        )
        self.names = [DETECTIONS, provenance.FILE_NAME, *map(mot_name, self._tracked), *[TRACKS] * bool(self._tracked)]
        self.names += [COUNTS] * bool(self._tracked or mapping) + [*atlas.NAMES] * bool(mapping)
        # Pre-labels are someone's work in progress, so only new ones of the same form replace them.
        self.outdated = [*_OUTDATED, *(prelabels.outdated if prelabels else ())]
        self._prelabels = prelabels
        self.names += prelabels.names if prelabels else []
        self.objects, self.unranged, self.ahead_px = Counter[str](), 0, pipeline.spec.ahead_px
        self._counts: dict[str, Counter[str]] = {}

    def _suits(self, clip: Clip, is_asked: bool) -> bool:
        """Whether to track it. On a map, a survey's photos are matched with each other instead."""
        if clip.is_video or not is_asked:
            return is_asked or bool(clip.is_video and self._mapping)
        if any(source.is_mosaic for source in clip.sources):
            return False
        places = np.reshape([one.camera.origin for one in self._run.samples(clip)] if self._mapping else [], (-1, 2))
        steps = np.linalg.norm(earth.to_metres(places[:-1], places[1:]), axis=1)
        return not (steps > _SURVEY_M * self._run.footage.stride).sum() > len(steps) / 2

    def waits(self, clip: Clip) -> bool:
        return clip.name in self._tracked

    def begin(self, clip: Clip, folder: Path, is_first: bool) -> Step[_Result]:
        def step(frame: Frame, image: Pixels) -> tuple[_Result, Callable[[], Pixels]]:
            if frame.source.is_mosaic:
                return self._mosaic(frame, image)
            found = detect.detect(sample := _sample(frame, image))
            result = _Result(found, surest(found, self._threshold), size=sample.camera.size)
            if self._prelabels:
                self._prelabels.save(folder, frame, image)
            if self.waits(clip):
                self._tracks.add(
                    found, image, sample.camera, (frame.number - 1) / rate if frame.time_s is None else frame.time_s
                )
                self._frames.append((frame.source.name, frame.number))
            elif self._mapping:
                seen = Sightings.of(result.shown, image)
                result = replace(result, mapped=Photo.of(frame.source.name, sample.camera, seen, image))
            return result, partial(draw, image, result.shown, self._pipeline.classes)

        samples, rate = self._run.samples(clip), _rate(clip)
        self._detect = detect = ClipPipeline(
            self._pipeline, clip.name, samples, not (clip.is_video or self.waits(clip)), not is_first
        )
        self._clip, self._frames = clip, list[tuple[str, int]]()
        if self.waits(clip):
            if self._mapping and self._run.footage.stride > _LONGEST_STEP_S * rate:
                logger.warning("%s: at this --stride, objects are easily confused, and speeds with them.", clip.name)
            self._tracks = ClipTracks(
                clip.name, self._tracker, rate / self._run.footage.stride, self._threshold, bool(self._mapping)
            )
        return step

    def look_ahead(self, frames: Sequence[tuple[Frame, Pixels]]) -> None:
        self._detect.look_ahead([_sample(frame, image) for frame, image in frames if not frame.source.is_mosaic])

    def _mosaic(self, frame: Frame, overview: Pixels) -> tuple[_Result, Callable[[], Pixels]]:
        mosaic = Mosaic.open(frame.source.path)
        found, chart = MosaicRun(
            self._pipeline, mosaic, frame.source.name, self._threshold if self._mapping else None
        ).run()
        shown = surest(found, self._threshold)
        small = replace(shown, xyxy=shown.xyxy * overview.shape[1] / mosaic.size[0])
        return _Result(found, shown, chart if self._mapping else None), partial(
            draw, overview, small, self._pipeline.classes
        )

    def settle(self) -> Settlement[_Result]:
        settled = self._tracks.settle(
            self._mapping.ground if self._mapping else Ground(), has_clock=self._clip.is_video
        )
        chart = chart_of(settled.things, settled.corrected, self._frames, self._clip.name) if self._mapping else None
        return (
            lambda frame, result: replace(result, shown=settled.of_frame(frame), mapped=None if frame else chart),
            lambda frame, image: draw(image, settled.of_frame(frame), self._pipeline.classes),
        )

    def open(self, outputs: Outputs, files: ExitStack) -> None:
        folder, spec = outputs.draft, self._pipeline.spec
        spec.trained_on.write(folder)
        writer = writing_coco_results(folder / DETECTIONS, spec.category_ids, spec.classes, spec.merges)
        self._add_detections = files.enter_context(writer)
        self._atlas = self._mapping and Atlas(self._mapping, self._pipeline.classes)
        if self._tracked:
            table = files.enter_context(open_text(folder / TRACKS))
            self._track_files = TrackFiles(folder, table, self._run.columns, COLUMNS if self._mapping else ())
        files.push(lambda kind, error, trace: None if isinstance(error, Exception) else self._close(folder))

    def _close(self, folder: Path) -> None:
        """At the end, and when the job is stopped."""
        counts: dict[str, Any] = {"total": sum(self._counts.values(), Counter()), "clips": self._counts}
        if self._atlas:
            counts |= self._atlas.write(folder)
            self.objects = counts["total"]
        if self._prelabels:
            self._prelabels.write(folder, self._pipeline.classes)
        if COUNTS in self.names:
            write_text(folder / COUNTS, json.dumps(counts, indent=2))

    @contextmanager
    def recording(self, clip: Clip) -> Iterator[Record[_Result]]:
        def record(frame: Frame, image_id: int, result: _Result) -> None:
            known = {column: frame.conditions[column] for column in self._run.columns if column in frame.conditions}
            timing = {"frame": frame.number, "time_s": frame.time_s} | known if clip.is_video else {}
            self._add_detections(
                {"image_id": image_id, "file_name": frame.source.name} | timing, detection_rows(0, result.found)
            )
            is_ranged = frame.source.is_mosaic or not ranging or ranging.knows(Camera.of(frame.conditions, (1, 1)))
            self.unranged += not is_ranged
            if self._prelabels:
                group = self._run.group_of(frame.source) or (clip.name if clip.is_video else None)
                self._prelabels.add(frame, result.size, result.shown, ({"group": group} if group else {}) | known)
            if self._atlas and result.mapped:
                self._atlas.add(result.mapped)
            if add_tracks:
                add_tracks(frame, result.shown)
                labels.update(zip(np.asarray(result.shown.tracker_id), np.asarray(result.shown.class_id), strict=True))
            else:
                self.objects.update(classes[label] for label in np.asarray(result.shown.class_id))

        classes, ranging = self._pipeline.classes, self._pipeline.spec.ranging if self._pipeline.ranging else None
        labels: dict[int, int] = {}
        with self._track_files.clip(clip.name, classes) if self.waits(clip) else nullcontext() as add_tracks:
            try:
                yield record
            finally:
                if add_tracks:
                    self._counts[clip.name] = Counter(classes[label] for label in sorted(labels.values()))
                    self.objects.update(self._counts[clip.name])


def _sample(frame: Frame, image: Pixels) -> Sample:
    source = frame.source
    return Sample.of_image(image, frame.conditions, str(frame.number if source.is_video else source.path))


def _rate(clip: Clip) -> float:
    try:
        return float(video.describe(clip.sources[0].path).fps) if clip.is_video else _FOLDER_FPS
    except InputError:  # the stream names it
        return _FOLDER_FPS
