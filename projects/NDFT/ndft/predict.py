"""Run a detector on images and videos: the work of `ndft predict`."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial

import torch
from torchvision.ops import nms

from ndft.drawing import draw, draw_quickly
from ndft.predictor import Predictor
from ndft.ranging import warn_of_zooms, zoom_for
from ndft.track_files import COUNTS, TRACKS, TrackFiles, mot_name
from vantage.data import provenance
from vantage.data.classes import choose_classes
from vantage.errors import InputError
from vantage.files import open_text
from vantage.footage.arguments import Footage
from vantage.footage.clips import Clip
from vantage.footage.frames import Frame
from vantage.footage.stream import FootageRun, Step
from vantage.media import video
from vantage.media.images import Pixels
from vantage.scoring.results import DETECTIONS, instance_rows, writing_coco_results

_SAME_BOX = 0.9  # a box that is offered under two classes is drawn and counted as the likelier one
_FOLDER_FPS = 30


@dataclass(frozen=True)
class Outcome:
    """`objects` counts by class the boxes at or above the threshold, or with a tracker the distinct objects."""

    run: FootageRun
    objects: Counter[str]


def predict(
    predictor: Predictor,
    footage: Footage,
    threshold: float = 0.5,
    classes: Sequence[str] = (),
    tracker: str | None = None,
) -> Outcome:
    """The threshold applies to drawing and tracking. Each video, and each folder of images, is tracked on its own."""
    wanted = torch.tensor(choose_classes(classes, predictor.classes))
    run, objects, zooms = FootageRun(footage), Counter[str](), Counter[float | None]()
    track_names = [TRACKS, COUNTS, *(mot_name(clip.name) for clip in run.clips)] if tracker else []

    @contextmanager
    def begin(clip: Clip) -> Iterator[Step]:
        def step(frame: Frame, image_id: int) -> Callable[[], Pixels]:
            zooms[zoom_for(predictor.cfg, frame.conditions)] += 1
            found = predictor(frame.image, frame.conditions)
            found = found[torch.isin(found.pred_classes, wanted)]
            known = {column: frame.conditions[column] for column in run.columns if column in frame.conditions}
            timing = {"frame": frame.number, "time_s": frame.time_s} | known if clip.is_video else {}
            add_detections({"image_id": image_id, "file_name": frame.source.name} | timing, instance_rows(0, found))
            if tracker:
                add_tracks(frame, shown := follow(found, frame.image))
            else:
                shown = found[found.scores >= threshold]
                shown = shown[nms(shown.pred_boxes.tensor, shown.scores, _SAME_BOX)]
                objects.update(predictor.classes[label] for label in shown.pred_classes.tolist())
            is_still = run.is_for_looking_at(frame) and not tracker
            return partial(draw if is_still else draw_quickly, frame.image, shown, predictor.classes)

        if not tracker:
            yield step
            return
        from ndft.tracking import Tracker

        follow = Tracker(tracker, _rate(clip) / footage.stride, threshold)
        with tracks.clip(clip.name, follow) as add_tracks:
            yield step
        objects.update(tracks.counts[clip.name])

    names, outdated = (
        [DETECTIONS, provenance.FILE_NAME, *track_names],
        [provenance.FILE_NAME, TRACKS, COUNTS, "mot/*.txt"],
    )
    with run.outputs(names, outdated) as outputs, ExitStack() as files:
        folder, merges = outputs.draft, predictor.cfg.DATASETS.CLASSES
        predictor.trained_on.write(folder)
        writer = writing_coco_results(folder / DETECTIONS, predictor.category_ids, predictor.classes, merges)
        add_detections = files.enter_context(writer)
        if tracker:
            tracks = TrackFiles(folder, files.enter_context(open_text(folder / TRACKS)), predictor.classes, run.columns)
        run.stream(folder, begin)
    warn_of_zooms(predictor.cfg, zooms)
    return Outcome(run, objects)


def _rate(clip: Clip) -> float:
    try:
        return float(video.describe(clip.sources[0].path).fps) if clip.is_video else _FOLDER_FPS
    except InputError:  # the stream names it
        return _FOLDER_FPS
