"""Join a log to a video by time."""

import bisect
import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from vantage.errors import InputError
from vantage.telemetry.gimbal import wrap
from vantage.telemetry.samples import Log, Sample

MAX_GAP_S = 1.5  # the slowest logs write once a second
_ROUNDING_S = 0.002
_LENGTH_TOLERANCE_S = 3.0
_UNWRITTEN = 0.1  # the share of a log that may still have been in memory when the power went
_DIRECTIONS = ("yaw_deg", "roll_deg")


class Timeline:
    """A log's samples on a video's clock.

    Args:
        duration_s: the video's; it tells whether a clip's log fits, and which of a flight's recordings this is.
        offset_s: the log's time at the video's first frame, if the user knows it.
    """

    def __init__(self, log: Log, duration_s: float | None, offset_s: float | None = None) -> None:
        timed = [(sample.time_s, sample) for sample in log.samples if sample.time_s is not None]
        if log.samples and not timed:
            raise InputError(f"{log.path} has no times to join a video by.")
        self._samples = [sample for _, sample in timed]
        times, restarts = _end_to_end([time for time, _ in timed])
        self._joints = restarts | log.joints
        if offset_s is None and times and log.whole_flight:
            offset_s = self._start_of_recording(log, times, duration_s)
        elif offset_s is None and times and duration_s:
            _require_fit(log, _end(times), duration_s)
        self._times = [time - (offset_s or 0) for time in times]

    @classmethod
    def of(cls, samples: list[Sample]) -> Self:
        """On their own clock."""
        return cls(Log(Path(), samples), None)

    def at(self, time_s: float) -> Sample:
        """Between the samples on either side; or at a gap, a joint or an end, one that is near. Else all is unknown."""
        times, after = self._times, bisect.bisect_right(self._times, time_s + _ROUNDING_S)
        if 0 < after < len(times) and after not in self._joints:
            elapsed, step = time_s - times[after - 1], times[after] - times[after - 1]
            if elapsed > _ROUNDING_S and step <= MAX_GAP_S:
                return _between(self._samples[after - 1], self._samples[after], elapsed / step)
        for index in (after - 1, after):
            if 0 <= index < len(times) and abs(times[index] - time_s) <= MAX_GAP_S:
                return self._samples[index]
        return Sample()

    def _start_of_recording(self, log: Log, times: Sequence[float], duration_s: float | None) -> float:
        runs = itertools.groupby(zip(times, self._samples, strict=True), lambda pair: pair[1].recording)
        spans = [[time for time, _ in run] for recording, run in runs if recording]
        recordings = [(span[0], span[-1] - span[0]) for span in spans]
        fitting = [
            start for start, length in recordings if duration_s and abs(length - duration_s) <= _LENGTH_TOLERANCE_S
        ]
        if len(fitting) == 1:
            return fitting[0]
        # A log that stops during a recording has lost its end. But one that fills the log may have begun earlier.
        is_cut_off = self._samples[-1].recording and (log.is_cut_off or not self._samples[0].recording)
        if len(recordings) == 1 and is_cut_off and recordings[0][1] < (duration_s or 0):
            return recordings[0][0]
        listed = "; ".join(f"{length:.1f} s from {start:.1f}" for start, length in recordings) or "none"
        raise InputError(
            f"Cannot tell where this video of {duration_s or 0:.1f} s starts in {log.path}, whose recordings are: "
            f"{listed}. Give the log's time at the first frame with --offset SECONDS."
        )


def _require_fit(log: Log, length_s: float, duration_s: float) -> None:
    """Cameras reuse their file names, so a log of the right name may be another flight's, or the uncut clip's."""
    may_lack_s = duration_s if log.is_cut_off else max(_LENGTH_TOLERANCE_S, _UNWRITTEN * duration_s)
    fits = -may_lack_s <= round(length_s - duration_s, 1) <= _LENGTH_TOLERANCE_S
    if not (fits or log.is_embedded) and any(sample.conditions() for sample in log.samples):
        raise InputError(
            f"{log.path} lasts {length_s:.1f} s and this video {duration_s:.1f} s, so it may be another flight's. "
            "If it is this one's, give the log's time at the first frame with --offset SECONDS."
        )


def _between(first: Sample, second: Sample, share: float) -> Sample:
    values: dict[str, Any] = {}
    for name in ("time_s", "altitude_m", "pitch_deg", "hfov_deg", "zoom", *_DIRECTIONS):
        start, end = getattr(first, name), getattr(second, name)
        if start is not None and end is not None and start != end:
            shortest = wrap if name in _DIRECTIONS else float
            values[name] = round(shortest(start + share * shortest(end - start)), 3)
    if first.position and second.position:
        (longitude, latitude), (to_longitude, to_latitude) = first.position, second.position
        eastwards = math.remainder(to_longitude - longitude, 360)
        values["position"] = longitude + share * eastwards, latitude + share * (to_latitude - latitude)
    return replace(first, **values)


def _end(times: Sequence[float]) -> float:
    """Where the last cue ends, if it is as long as the one before."""
    return times[-1] + min(times[-1] - times[max(len(times) - 2, 0)], MAX_GAP_S)


def _end_to_end(times: Sequence[float]) -> tuple[list[float], set[int]]:
    """In logs that were joined, the clock starts again at each joint. Returns the joints too."""
    joined: list[float] = []
    shift, joints = 0.0, set()
    for index, time in enumerate(times):
        if index and time < times[index - 1] and (time <= times[0] or time < times[index - 1] - MAX_GAP_S):
            shift = _end(joined)
            joints.add(index)
        joined.append(max(time + shift, joined[-1]) if joined else time)
    return joined, joints
