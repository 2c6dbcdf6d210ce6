"""Join a log to a video by time."""

import bisect
import itertools
from collections.abc import Sequence

from vantage.errors import InputError
from vantage.telemetry.samples import Log, Sample

_MAX_GAP_S = 1.5  # the slowest logs write once a second
_ROUNDING_S = 0.002
_LENGTH_TOLERANCE_S = 3.0


class Timeline:
    """A log's samples on a video's clock.

    Args:
        duration_s: the video's; it tells which of a flight's recordings this is.
        offset_s: the log's time at the video's first frame, if the user knows it.
    """

    def __init__(self, log: Log, duration_s: float | None, offset_s: float | None = None) -> None:
        timed = [(sample.time_s, sample) for sample in log.samples if sample.time_s is not None]
        if log.samples and not timed:
            raise InputError(f"{log.path} has no times to join a video by.")
        self._samples = [sample for _, sample in timed]
        times = _end_to_end([time for time, _ in timed])
        if offset_s is None:
            offset_s = self._start_of_recording(log, times, duration_s) if log.whole_flight and times else 0.0
        self._times = [time - offset_s for time in times]

    def at(self, time_s: float) -> Sample:
        """The last sample before that time, or the first just after it. Where the log is silent, all is unknown."""
        after = bisect.bisect_right(self._times, time_s + _ROUNDING_S)
        for index in (after - 1, after):
            if 0 <= index < len(self._times) and abs(self._times[index] - time_s) <= _MAX_GAP_S:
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
        # A log that stops while the camera is still recording has lost its end, not its start.
        if len(recordings) == 1 and self._samples[-1].recording and recordings[0][1] < (duration_s or 0):
            return recordings[0][0]
        listed = "; ".join(f"{length:.1f} s from {start:.1f}" for start, length in recordings) or "none"
        raise InputError(
            f"Cannot tell where this video of {duration_s or 0:.1f} s starts in {log.path}, whose recordings are: "
            f"{listed}. Give the log's time at the first frame with --offset SECONDS."
        )


def _end_to_end(times: Sequence[float]) -> list[float]:
    """In logs that were joined, the clock starts again at each joint."""
    joined: list[float] = []
    shift = 0.0
    for index, time in enumerate(times):
        if index and time < times[index - 1] and (time <= times[0] or time < times[index - 1] - _MAX_GAP_S):
            shift = 2 * joined[-1] - joined[max(index - 2, 0)]  # where the last cue ended
        joined.append(max(time + shift, joined[-1]) if joined else time)
    return joined
