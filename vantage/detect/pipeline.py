"""From a frame to its detections. `eval`, `predict`, tracking and Python all go through this."""

import itertools
import logging
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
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

    def keeping(self, classes: Sequence[str]) -> "Pipeline":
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
        return self.under(search.stated(self.scale or 1), sample, {})

    def for_clip(self, images: Sequence[Image], conditions: Sequence[Given] = ()) -> "ClipPipeline":
        """What to call on each frame of a clip, given some or all of them. It reads only a few."""
        if isinstance(images, str | Path) or len(conditions) not in (0, len(images)):
            raise InputError("for_clip takes a list of frames, and optionally a list of as many conditions.")
        pairs = zip(images, conditions or [None] * len(images), strict=True)
        return ClipPipeline(self, "these frames", itertools.starmap(_sample, pairs))

    @property
    def searches(self) -> bool:
        return self.tiling and not self.scale

    def under(self, scaling: Scaling, sample: Sample, ready: Mapping[tuple[str, Plan], Rows]) -> sv.Detections:
        """`ready` holds what some frames have already given under some plans."""
        image, changes = sample.read(), _MIXED if scaling.is_mixed else (1,)
        scalings = (replace(scaling, factor=scaling.factor * change) for change in changes)
        keys = ((sample.name, plan_views(self.spec, one, sample.camera, self.tiling)) for one in scalings)
        found = [ready[key] if key in ready else self.run(image, key[1]) for key in keys]
        return self.detections(merge_scales(found, self.spec.nms_iou) if scaling.is_mixed else found[0])

    def run(self, image: Pixels, plan: Plan) -> Rows:
        """Views of one size go to the detector together."""
        spec, found = self.spec, {}
        for size, group in itertools.groupby(itertools.chain(*plan), lambda view: view.size):
            for views in itertools.batched(group, max(1, spec.batch_px // math.prod(size))):
                batch = self.detector(np.stack([view.cut(image, spec.antialias) for view in views]))
                rows = batch.rows()
                is_kept = (batch.labels != PADDING) & np.isfinite(rows).all(axis=2)
                found.update({view: own[kept] for view, own, kept in zip(views, rows, is_kept, strict=True)})
        size = image.shape[1], image.shape[0]
        return merge_views(spec, size, plan, [[found[view] for view in level] for level in plan])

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
        self._ready: dict[tuple[str, Plan], Rows] = {}
        self.notes: list[str] = []
        for sample in samples:
            self._samples[self._kind(sample.camera)].append(sample)

    def __call__(self, image: Image, conditions: Given = None, path: str | Path = "") -> sv.Detections:
        """`path` is the file that an array was read from."""
        sample = _sample(image, conditions)
        sample = replace(sample, name=sample.name or str(path))
        found = self._pipeline.under(self.scaling(sample), sample, self._ready)
        self._ready = {key: rows for key, rows in self._ready.items() if key[0] != sample.name}
        return found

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
        self._ready |= search.named_results()
        if self._are_stills and spec.frame_size and chosen.ranging:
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
