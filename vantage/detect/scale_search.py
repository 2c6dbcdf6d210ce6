"""Find from a few frames how a clip must be resized: at the right scale, a detector is sure of the most objects."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from vantage.detect.merging import SCORE, Rows, are_same
from vantage.detect.planning import Plan, Scaling, ground_rows, plan_views
from vantage.detect.spec import ModelSpec
from vantage.errors import InputError
from vantage.geometry.ranging import LEAST_HEIGHT_M, LEAST_PITCH_DEG, Ranging, log_terms
from vantage.geometry.samples import Sample, spread
from vantage.media.images import Pixels

type Curve = dict[float, float]  # the evidence at each factor

GROSS = 2.0  # a model that was not trained with ranging is left alone within this factor of the usual distance
_SURE = 0.6
_FEW = 3  # fewer sure objects than this decide nothing
_ENOUGH = 10  # and with fewer than this, a glance is not trusted
_FINER_MARGIN = 1.2
_POWER = 8
_OWN_MARGIN, _FOREIGN_MARGIN = 1.1, 1.35  # how much more evidence than a natural scale's it takes to leave that
_CHANCE = 1.5  # and more, by this over the root of the number of objects
_STEP = math.sqrt(2)
_LEAST_PX, _LEAST_FACTOR = 96, 1 / 12
_MOST_PX, _MOST_BLIND_PX, _MOST_SCALE = 4096, 1300, 4.0  # blind: while nothing has been found
_HELD_PX = 10**8


class ScaleSearch:
    """For frames of one size, whose cameras know the same things.

    A natural scale is one that the model or the camera implies. It stands unless the pictures clearly contradict it.

    Args:
        run: gives a frame's detections under a plan.
        ranging: whether the cameras count.
    """

    def __init__(
        self, spec: ModelSpec, run: Callable[[Pixels, Plan], Rows], samples: Sequence[Sample], ranging: bool = True
    ) -> None:
        self._spec, self._run, self._size = spec, run, samples[0].camera.size
        self._cameras = [sample.camera for sample in samples]
        self._waiting = spread(sorted(samples, key=lambda sample: np.nansum(log_terms(sample.camera))))
        self._frames: list[tuple[Sample, Pixels]] = []
        self._found: dict[tuple[int, Plan], Rows] = {}
        self._ranging = self._usual_camera() if ranging else None
        self._is_clear = False
        self._margin = _OWN_MARGIN if spec.frame_size and not spec.is_tuned else _FOREIGN_MARGIN

    def stated(self, factor: float) -> Scaling:
        return Scaling(factor, self._ranging if self._spec.frame_size or factor != 1 else None)

    @property
    def naturals(self) -> list[Scaling]:
        """The frames may show the ground in pixels like the training frames', or show as much ground as they did."""
        spec, size = self._spec, self._size
        if not spec.frame_size:
            return [Scaling(is_plain=True)]
        same_view = spec.own_scale(spec.frame_size) * max(spec.frame_size) / max(size) / spec.usual_scale(size)
        has_lenses = (
            self._ranging and spec.ranging and not math.isnan(spec.ranging.focal_px / self._cameras[0].focal_px)
        )
        return [self.stated(1), *([] if has_lenses or 0.9 < same_view < 1.1 else [self.stated(same_view)])]

    def choose(self) -> Scaling:
        """A glance at a few frames settles the ordinary case. Any other answer rests on more."""
        total, chosen = len(self._cameras), self.naturals[0]
        for count in (min(max(total // 8, 1), 4), min(max(total // 12, 6), 16)):
            self._read(min(count, max(1, _HELD_PX // math.prod(self._size))))
            if not self._frames:
                break
            chosen = self._best(self.naturals)
            if chosen in self.naturals and self._is_clear and not self._is_far_out(chosen):
                break
        return chosen

    def found(self, frame: int, scaling: Scaling) -> Rows:
        """On one of the frames that were read."""
        sample, image = self._frames[frame]
        if (key := (frame, plan_views(self._spec, scaling, sample.camera))) not in self._found:
            self._found[key] = self._run(image, key[1])
        return self._found[key]

    def has_objects(self, scaling: Scaling) -> bool:
        return self._count(scaling) >= _FEW

    def named_results(self) -> dict[tuple[str, Plan], Rows]:
        """What need not be run again."""
        names = [sample.name for sample, _ in self._frames]
        return {(names[frame], plan): rows for (frame, plan), rows in self._found.items() if names[frame]}

    def _usual_camera(self) -> Ranging | None:
        """What the model does not know of its own is taken from the clip, so that changes within it still count."""
        own, usual = self._spec.ranging, Ranging.usual_of(self._cameras)
        if own:
            widest = float(np.fmin.reduce([camera.focal_px for camera in self._cameras]))
            return replace(own, focal_px=widest) if math.isnan(own.focal_px) else own
        return None if self._spec.frame_size else replace(usual, span=(1 / GROSS, GROSS))

    def _read(self, count: int) -> None:
        while len(self._frames) < count and (sample := next(self._waiting, None)):
            try:
                if (image := sample.read()).shape[1::-1] == self._size:
                    self._frames.append((sample, image))
            except InputError:  # it is named when its turn comes
                continue

    def _best(self, naturals: Sequence[Scaling]) -> Scaling:
        coarsest = min(naturals, key=lambda natural: natural.factor)
        if self._doubts_pitch(coarsest):
            return self._best([replace(natural, trusts_pitch=False) for natural in naturals])
        base = replace(coarsest, ranging=self._ranging, is_plain=False)
        curve = self._climb(base, [natural.factor for natural in naturals])
        natural, peak = self._likelier(naturals, curve), max(curve, key=curve.__getitem__)
        rivals = [curve.get(other.factor, 0) for other in naturals if other != natural]
        is_ahead = self._margin * self._evidence(natural) >= max([curve[peak], *(2 * value for value in rivals)])
        self._is_clear = is_ahead and self._count(natural) >= _ENOUGH
        if not (self._beats(replace(base, factor=peak), natural) and self._is_real(base, curve, peak)):
            return natural
        factor = peak if peak == max(curve) else float(f"{_summit(curve):.2g}")  # a rising curve has no top
        return self._or_offset(replace(base, factor=factor), naturals)

    def _likelier(self, naturals: Sequence[Scaling], curve: Curve) -> Scaling:
        """Each is judged with its neighbours. The finer must be clearly better, since more pixels bring more noise."""

        def around(natural: Scaling) -> float:
            return float(np.mean([value for factor, value in curve.items() if 0.6 < factor / natural.factor < 1.7]))

        tried = sorted((one for one in naturals if one.factor in curve or one.is_plain), key=lambda one: one.factor)
        if len(naturals) == 1 or not any(map(self._count, tried)):
            return naturals[0]
        return tried[-1] if around(tried[-1]) > _FINER_MARGIN * around(tried[0]) else tried[0]

    def _beats(self, rival: Scaling, natural: Scaling) -> bool:
        if (count := self._count(rival)) < _FEW:
            return False
        margin = 1 if self._is_far_out(natural) else self._margin * (1 + _CHANCE / math.sqrt(count))
        return self._evidence(rival) > margin * self._evidence(natural)

    def _is_far_out(self, scaling: Scaling) -> bool:
        """Heights past all that the model is meant for are as likely to be above the sea, so they get no credit."""
        if not (own := self._spec.ranging) or not scaling.ranging:
            return False
        return bool(np.median([camera.height_m for camera in self._cameras]) > own.max_zoom * own.height_m)

    def _climb(self, base: Scaling, naturals: Sequence[float]) -> Curve:
        """Half an octave at a time, outwards from the cheapest natural scale, for as long as that may pay."""
        curve: Curve = {}

        def measure(factor: float) -> None:
            curve[factor] = self._evidence(replace(base, factor=factor))

        def is_blind() -> bool:
            return all(self._count(replace(base, factor=factor)) < _FEW for factor in curve)

        if self._spec.frame_size:
            measure(base.factor)
        else:  # its own scale is the coarsest worth trying
            plain = min(self._spec.own_scale(self._size), *np.divide(self._spec.view_size, self._size) * _STEP**2)
            measure(float(plain / self._spec.own_scale(self._size)))
        while self._spec.frame_size and (is_blind() or curve[min(curve)] >= 0.8 * max(curve.values())):
            lower = min(curve) / _STEP
            if lower < _LEAST_FACTOR * base.factor or self._longer_side(base, lower) < _LEAST_PX:
                break
            measure(lower)
        while True:
            top, best = max(curve), max(curve.values())
            ahead = [factor for factor in naturals if factor > top]
            higher = next((factor for factor in ahead if factor < 1.2 * _STEP * top), top * _STEP)
            rises = curve[top] >= 1.08 * max((value for key, value in curve.items() if key < top), default=0)
            is_first = top == base.factor and curve[top] >= 0.9 * best
            if (ahead and (is_blind() or curve[top] >= 0.6 * best)) or (
                (is_blind() or rises or is_first) and self._may_enlarge(base, higher, is_blind())
            ):
                measure(higher)
            else:
                return dict(sorted(curve.items()))

    def _longer_side(self, base: Scaling, factor: float) -> float:
        camera = self._frames[0][0].camera
        zoom = replace(base, factor=factor).zoom(self._spec, camera, camera.centre)
        return max(self._size) * self._spec.usual_scale(self._size) * float(zoom)

    def _may_enlarge(self, base: Scaling, factor: float, is_blind: bool) -> bool:
        own = max(self._size) * max(1, self._spec.usual_scale(self._size))
        most = max(1.2 * own, _MOST_BLIND_PX if is_blind else _MOST_PX)
        largest = max(own, *(self._spec.frame_size or (0, 0)))
        return factor < 64 and self._longer_side(base, factor) <= min(most, _MOST_SCALE * largest)

    def _is_real(self, base: Scaling, curve: Curve, peak: float) -> bool:
        """A real object is found again at the next scale. Noise, which only grows with the pixels, is not."""
        again = 0.0
        for frame in range(len(self._frames)):
            sure = self._sure(frame, replace(base, factor=peak))
            near = (factor for factor in curve if factor != peak and abs(math.log(factor / peak)) < math.log(2))
            others = np.vstack([sure[:0], *(self._sure(frame, replace(base, factor=one), 0.3) for one in near)])
            again += are_same(sure, others, 0.6).any(axis=1).sum()
        return again >= 0.2 * self._count(replace(base, factor=peak))

    def _or_offset(self, chosen: Scaling, naturals: Sequence[Scaling]) -> Scaling:
        """Heights above the sea need a subtraction, not a factor. The two differ where the heights do."""
        heights = np.array([camera.height_m for camera in self._cameras])
        if not (self._spec.ranging and self._ranging and np.ptp(heights) * 10 > chosen.factor * heights.mean() > 0):
            return chosen
        probed = float(np.mean([sample.camera.height_m for sample, _ in self._frames]))
        options = []
        for natural in naturals:

            def lowered(height: float, natural: Scaling = natural) -> Scaling:
                offset = min(probed - height, heights.min() - 2 * LEAST_HEIGHT_M)
                return replace(natural, height_offset_m=round(offset))

            if (start := probed * chosen.factor / natural.factor) > probed - heights.min():
                curve = {height: self._evidence(lowered(height)) for height in (start / _STEP, start, start * _STEP)}
                for end, step in ((min(curve), 1 / _STEP), (max(curve), _STEP)):
                    if curve[end] == max(curve.values()):
                        curve[end * step] = self._evidence(lowered(end * step))
                options.append(lowered(_summit(curve)))
        best = max(options, key=self._evidence, default=chosen)
        credit = 1.1 if self._is_far_out(chosen) else 1 / 1.1
        return best if credit * self._evidence(best) >= self._evidence(chosen) else chosen

    def _doubts_pitch(self, natural: Scaling) -> bool:
        """Some aircraft log a level gimbal whatever it does, and we would skip half of the ground."""
        cameras = [natural.corrected(sample.camera) for sample, _ in self._frames]
        is_level = (one.pitch_deg > -LEAST_PITCH_DEG or ground_rows(one) != (0, one.size[1]) for one in cameras)
        if not (natural.ranging and any(is_level)):
            return False
        return self._beats(replace(natural, trusts_pitch=False), natural)

    def _sure(self, frame: int, scaling: Scaling, least: float = _SURE) -> Rows:
        rows = self.found(frame, scaling)
        return rows[rows[:, SCORE] >= least]

    def _count(self, scaling: Scaling) -> int:
        return sum(len(self._sure(frame, scaling)) for frame in range(len(self._frames)))

    def _evidence(self, scaling: Scaling) -> float:
        """At twice the right size nearly as many objects are found, but less surely, so the surest count most."""
        return sum(float((self.found(frame, scaling)[:, SCORE] ** _POWER).sum()) for frame in range(len(self._frames)))


def _summit(curve: Curve) -> float:
    """The middle of the top, which is steadier than its highest point."""
    peak = max(curve, key=curve.__getitem__)
    near = {place: value for place, value in curve.items() if 0.45 < place / peak < 2.2}
    weights = (np.array(list(near.values())) - 0.7 * curve[peak]).clip(1e-12)
    return math.exp(np.average(np.log(list(near)), weights=weights))
