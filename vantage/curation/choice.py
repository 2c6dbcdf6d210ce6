"""Choose among a video's frames: the work of `vantage extract --count`."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from vantage.curation.choosing import Candidate, choose_frames
from vantage.data.dataset import labelled_size
from vantage.data.folder import open_dataset
from vantage.errors import InputError
from vantage.geometry import Camera
from vantage.geometry.samples import Sample
from vantage.media import video as videos
from vantage.media.images import read_image
from vantage.telemetry.conditions import Conditions
from vantage.terminal import track

if TYPE_CHECKING:
    from vantage.detect import Pipeline

_MOST_LABELLED, _SAMPLES = 2000, 48


@dataclass(frozen=True)
class Choice:
    """
    Attributes:
        model: frames in which it is in doubt are preferred.
        labelled: a dataset; frames that are like its training frames are avoided.
    """

    count: int
    model: Pipeline | None = None
    labelled: Path | None = None

    def __post_init__(self) -> None:
        if self.count < 1:
            raise InputError(f"--count is {self.count}, but must be at least 1.")

    def among(
        self, video: Path, every_s: float, conditions_at: Callable[[float], Conditions], expected: int
    ) -> set[int]:
        """The chosen frames' numbers."""
        records = open_dataset(self.labelled).records("train") if self.labelled else []
        some = track(
            records[:: len(records) // _MOST_LABELLED + 1], "labelled frame", min(len(records), _MOST_LABELLED)
        )
        labelled = [Candidate.of(read_image(one["file_name"], labelled_size(one)), one["conditions"]) for one in some]
        detect, candidates = None, {}
        if self.model:
            from vantage.detect.pipeline import ClipPipeline

            size, times = (
                videos.frame_at(video, 0).shape[1::-1],
                np.linspace(0, videos.describe(video).duration_s or 0, _SAMPLES, False),
            )
            samples = [
                Sample(Camera.of(conditions_at(time), size), partial(videos.frame_at, video, time))
                for time in times.tolist()
            ]
            detect = ClipPipeline(self.model, video.name, samples)
        with suppress(videos.DamagedVideoError):  # it is named when the frames are written
            for number, time, image in track(videos.sample_frames(video, every_s), "candidate", expected):
                scores = detect.detect(Sample.of_image(image, conditions_at(time))).confidence if detect else None
                candidates[number] = Candidate.of(image, conditions_at(time), scores)
        numbers = list(candidates)
        return (
            {numbers[place] for place in choose_frames(list(candidates.values()), self.count, labelled)}
            if numbers
            else set()
        )
