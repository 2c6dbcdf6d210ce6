"""From a frame to its detections. `eval`, `predict`, tracking and Python all go through this."""

import itertools
import logging
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import supervision as sv

from vantage.data.classes import choose_classes
from vantage.detect.detector import PADDING, UNNAMED, Detector
from vantage.detect.merging import LABEL, SCORE, Rows, merge_scales, merge_views
from vantage.detect.planning import Plan, Scaling, plan_views
from vantage.detect.scale_search import ScaleSearch
from vantage.errors import InputError
from vantage.geometry.camera import Camera
from vantage.geometry.ranging import log_terms
from vantage.geometry.samples import Sample
from vantage.geometry.views import require_scale
from vantage.media.images import Pixels, as_pixels
from vantage.telemetry.conditions import Conditions

logger = logging.getLogger(__name__)

_MIXED = (2**-0.5, 1, 2**0.5)
_KEPT_PLANS = 256
_LEAST_MIXED = 8  # training frames' worth; a handful of photos may as well be from one distance

type Image = str | Path | Pixels
type Given = Mapping[str, Any] | None


class Pipeline:
    """A detector with all that frames of any size need around it.

    Args:
        scale: what to resize frames by, beyond what the model and the camera ask for. None finds it from the pictures.
        tiling: whether frames may be cut into views. Without, no scale is searched for either.
        ranging: whether the frames' cameras count.
        only: the names of the classes to keep, if not all.

    Attributes:
        classes: the names that `class_id` indexes.
    """

    def __init__(
        self,
        detector: Detector,
        scale: float | None = None,
        tiling: bool = True,
        ranging: bool = True,
        only: Sequence[str] = (),
    ) -> None:
        self.detector, self.scale, self.tiling, self.ranging = detector, require_scale(scale), tiling, ranging
        self.spec, self.classes = detector.spec, detector.spec.classes
        if only and not self.classes:
            raise InputError(UNNAMED)
        self._wanted = choose_classes(only, self.classes) if only else None

    def keeping(self, classes: Sequence[str]) -> Pipeline:
        return Pipeline(self.detector, self.scale, self.tiling, self.ranging, classes) if classes else self

    def __call__(self, image: Image, conditions: Given = None) -> sv.Detections:
        """For a file or an RGB array, in its own pixels, best first.

        Where neither the frame's size nor its camera settles the scale, it is searched for on this frame alone.
        `for_clip` does that once, and on several frames.

        Args:
            conditions: any of the frame's `altitude_m`, `pitch_deg`, `hfov_deg` and `roll_deg`.
        """
        sample = _sample(as_pixels(image), conditions)
        search = ScaleSearch(self.spec, self.run, [sample], self.ranging)
        is_settled = self.spec.frame_size and len(search.naturals) == 1
        if self.searches and not is_settled:
            return self.detections(search.found(0, search.choose()))
        return self.under(self.plans(search.stated(self.scale or 1), sample.camera), sample, {})

    def for_clip(self, images: Sequence[Image], conditions: Sequence[Given] = ()) -> ClipPipeline:
        """What to call on each frame of a clip, given some or all of them. It reads only a few."""
        if isinstance(images, str | Path) or len(conditions) not in (0, len(images)):
            raise InputError("for_clip takes a list of frames, and optionally a list of as many conditions.")
        pairs = zip(images, conditions or [None] * len(images), strict=True)
        return ClipPipeline(self, "these frames", itertools.starmap(_sample, pairs))

    @property
    def searches(self) -> bool:
        return self.tiling and not self.scale

    def plans(self, scaling: Scaling, camera: Camera) -> list[Plan]:
        """One, or one for each scale of a mixed scaling."""
        scalings = (
            replace(scaling, factor=scaling.factor * change) for change in (_MIXED if scaling.is_mixed else [1])
        )
        return [plan_views(self.spec, one, camera, self.tiling) for one in scalings]

    def under(self, plans: Sequence[Plan], sample: Sample, ready: Mapping[Plan, Rows]) -> sv.Detections:
        """`ready` holds what the frame has already given under some plans."""
        image = sample.read()
        found = [rows if (rows := ready.get(plan)) is not None else self.run(image, plan) for plan in plans]
        return self.detections(merge_scales(found, self.spec.nms_iou) if len(found) > 1 else found[0])

    def run(self, image: Pixels, plan: Plan) -> Rows:
        return self.run_together([(image, plan)])[0]

    def run_together(self, jobs: Sequence[tuple[Pixels, Plan]]) -> list[Rows]:
        """Views of one size go to the detector together, whichever frame they are from."""
        spec, found, by_size = self.spec, {}, defaultdict(list)
        for job, (_, plan) in enumerate(jobs):
            for view in itertools.chain(*plan):
                by_size[view.size, bool(view.told)].append((job, view))
        for (size, is_told), group in by_size.items():
            for views in itertools.batched(group, max(1, spec.batch_px // math.prod(size)), strict=False):
                images = np.stack([view.cut(jobs[job][0], spec.antialias) for job, view in views])
                told = np.frombuffer(b"".join(view.told for _, view in views), np.float32)
                batch = self.detector(images, told.reshape(len(views), -1, 4) if is_told else None)
                rows = batch.rows()
                is_kept = (batch.labels != PADDING) & np.isfinite(rows).all(axis=2)
                found.update({key: own[kept] for key, own, kept in zip(views, rows, is_kept, strict=True)})
        return [
            merge_views(spec, image.shape[1::-1], plan, [[found[job, view] for view in level] for level in plan])
            for job, (image, plan) in enumerate(jobs)
        ]

    def detections(self, rows: Rows) -> sv.Detections:
        """Of the wanted classes. The others are dropped only here, since they too show what the scale is."""
        rows = rows[np.isin(rows[:, LABEL], self._wanted) if self._wanted else rows[:, LABEL] < len(self.classes)]
        labels = rows[:, LABEL].astype(np.int64)
        return sv.Detections(
            rows[:, :4].astype(np.float32),
            confidence=rows[:, SCORE].astype(np.float32),
            class_id=labels,
            data={"class_name": np.array(self.classes)[labels]},
        )


class ClipPipeline:
    """A pipeline for one video or folder. Its frames of one size, whose cameras know the same things, share a scale.

    Args:
        samples: the clip's frames, or a spread of them.
        are_stills: the frames are no sequence, so each may be from another distance.

    Attributes:
        notes: what was chosen, where that is not what the model and the camera imply.
    """

    def __init__(
        self, pipeline: Pipeline, name: str, samples: Iterable[Sample], are_stills: bool = False, is_quiet: bool = False
    ) -> None:
        self._pipeline, self._name, self._are_stills, self._is_quiet = pipeline, name, are_stills, is_quiet
        self._samples: dict[Hashable, list[Sample]] = defaultdict(list)
        self._chosen: dict[Hashable, Scaling] = {}
        self._ready: dict[str, dict[Plan, Rows]] = defaultdict(dict)
        self._plans: dict[Hashable, list[Plan]] = {}
        self.notes: list[str] = []
        for sample in samples:
            self._samples[self._kind(sample.camera)].append(sample)

    def __call__(self, image: Image, conditions: Given = None, path: str | Path = "") -> sv.Detections:
        """`path` is the file that an array was read from."""
        sample = _sample(image, conditions)
        return self.detect(replace(sample, name=sample.name or str(path)))

    def detect(self, sample: Sample) -> sv.Detections:
        return self._pipeline.under(self._plans_for(sample), sample, self._ready.pop(sample.name, {}))

    def look_ahead(self, samples: Sequence[Sample]) -> None:
        """Run several named frames as one batch, and keep the results for their turns."""
        with suppress(InputError):  # it is raised again at that frame's turn
            plans = ((sample, plan) for sample in samples for plan in self._plans_for(sample))
            jobs = [(sample, plan) for sample, plan in plans if plan not in self._ready[sample.name]]
            found = self._pipeline.run_together([(sample.read(), plan) for sample, plan in jobs])
            for (sample, plan), rows in zip(jobs, found, strict=True):
                self._ready[sample.name][plan] = rows

    def _plans_for(self, sample: Sample) -> list[Plan]:
        camera = sample.camera
        key = camera.size, camera.hfov_deg, camera.height_m, camera.pitch_deg, camera.roll_deg
        if key not in self._plans:
            if len(self._plans) >= _KEPT_PLANS:
                self._plans.clear()
            self._plans[key] = self._pipeline.plans(self.scaling(sample), camera)
        return self._plans[key]

    def scaling(self, sample: Sample) -> Scaling:
        if (kind := self._kind(sample.camera)) not in self._chosen:
            self._chosen[kind] = self._choose(self._samples.pop(kind, [sample]))
        return self._chosen[kind]

    def _choose(self, samples: Sequence[Sample]) -> Scaling:
        pipeline, spec, (width, height) = self._pipeline, self._pipeline.spec, samples[0].camera.size
        search = ScaleSearch(spec, pipeline.run, samples, pipeline.ranging)
        if not pipeline.searches:
            return search.stated(pipeline.scale or 1)
        chosen = search.choose()
        is_seen = search.has_objects(chosen)
        for (name, plan), rows in search.named_results().items():
            self._ready[name][plan] = rows
        if self._are_stills and spec.frame_size and chosen.ranging and not spec.is_told:
            is_many = len(samples) * width * height * chosen.factor**2 >= _LEAST_MIXED * math.prod(spec.frame_size)
            chosen = replace(chosen, is_mixed=is_many and not any(chosen.ranging.knows(one.camera) for one in samples))
        if chosen != search.naturals[0] or len(search.naturals) > 1:
            self.notes.append(f"{self._name}, {width}×{height}: {_describe(chosen, is_seen)}")
            if not self._is_quiet:
                logger.info(self.notes[-1])
        return chosen

    def _kind(self, camera: Camera) -> Hashable:
        counts = self._pipeline.ranging and self._pipeline.spec.ranging
        return camera.size, *(np.isnan(log_terms(camera))[::2].tolist() if counts else ())


def _sample(image: Image, conditions: Given) -> Sample:
    known = Conditions.parse(conditions, expected=("altitude_m", "pitch_deg"))
    return Sample.of_file(image, known) if isinstance(image, str | Path) else Sample.of_image(as_pixels(image), known)


def _describe(scaling: Scaling, is_seen: bool) -> str:
    verdict = "suit" if is_seen else "show too few objects to be sure, but suggest"
    parts = [f"the pictures {verdict} a scale of {scaling.factor:.3g}"]
    if offset := scaling.height_offset_m:
        parts.append(f"heights {abs(offset):g} m {'lower' if offset > 0 else 'higher'} than the logged ones")
    if not scaling.trusts_pitch:
        parts.append("a steeper view than the logged pitch")
    mixed = " With no distance known, each frame is also run smaller and larger, which is slower." * scaling.is_mixed
    return f"{' and '.join(parts)}, so that is used.{mixed} --scale states one instead."
