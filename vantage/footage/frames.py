"""A clip's frames, each with the conditions that its log, its tags or a conditions.csv give it."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from vantage.data import conditions
from vantage.data.dataset import new_record
from vantage.data.layouts import hit_uav
from vantage.errors import InputError
from vantage.footage.arguments import Footage
from vantage.footage.clips import Clip, Source
from vantage.media import video
from vantage.media.images import Pixels, find_images, read_image
from vantage.telemetry import Heights, Log, Sample, read_log
from vantage.telemetry.timeline import Timeline

logger = logging.getLogger(__name__)

_FOLDERS_UP = 4  # from images/train/flight/ to a dataset's root


@dataclass(frozen=True)
class Frame:
    """`number` counts a clip's frames from 1, skipped ones included. An image has no `time_s`."""

    source: Source
    number: int
    time_s: float | None
    image: Pixels
    conditions: dict[str, Any]


def count_frames(clip: Clip, stride: int) -> int:
    """An estimate, for the progress bar."""
    try:
        total = video.describe(clip.sources[0].path).frames if clip.is_video else len(clip.sources)
    except InputError:  # it is named when its turn comes
        return 0
    return -(-total // stride)


class FrameReader:
    """A file that cannot be read, or read to its end, is named and goes into `skipped`."""

    def __init__(self, footage: Footage) -> None:
        self._footage, self._heights = footage, Heights(footage.takeoff_elevation_m, footage.altitude_is_relative)
        self._read_table = cache(_read_table)
        self.skipped: list[Path] = []

    def __call__(self, clip: Clip) -> Iterator[Frame]:
        for index, source in list(enumerate(clip.sources))[:: self._footage.stride]:
            try:
                yield from self._video(source) if clip.is_video else [self._still(source, index + 1)]
            except InputError as error:
                logger.warning("Skipped%s %s", " the rest of" * clip.is_video, error)
                self.skipped.append(source.path)

    def _video(self, source: Source) -> Iterator[Frame]:
        timeline, stride, stated = self._timeline(source), self._footage.stride, dict(self._footage.stated)
        for index, time, image in video.read_frames(source.path, lambda index, _: index % stride == 0):
            yield Frame(source, index + 1, round(time, 3), image, timeline.at(time).conditions() | stated)

    def _still(self, source: Source, number: int) -> Frame:
        image, values = read_image(source.path), read_log(source.path, self._heights).samples[0].conditions()
        values |= hit_uav.conditions_in_name(source.path)
        tables = (folder / conditions.FILE_NAME for folder in source.path.parents[:_FOLDERS_UP])
        if table := next((path for path in tables if path.is_file()), None):
            values |= self._read_table(table).get(str(source.path), {})
        return Frame(source, number, None, image, values | dict(self._footage.stated))

    def _timeline(self, source: Source) -> Timeline:
        duration = video.describe(source.path).duration_s
        try:
            log = read_log(self._footage.log or source.path, self._heights)
            for warning in log.warnings:
                logger.warning("%s: %s.", log.path, warning)
            timeline = Timeline(log, duration, self._footage.offset_s)
            if log.samples and not any(timeline.at((duration or 0) * share / 4) != Sample() for share in range(5)):
                logger.warning("%s gives no conditions for the time of %s.", log.path, source.name)
            return timeline
        except InputError as error:
            if self._footage.log:
                raise
            logger.warning("%s goes without its log. %s", source.name, error)
            return Timeline(Log(source.path, []), duration)


def _read_table(table: Path) -> dict[str, dict[str, Any]]:
    """By image. All the images below it take part, or a row for another folder's might be taken for an input's."""
    records = [new_record(path, index) for index, path in enumerate(find_images(table.parent))]
    try:
        conditions.apply_conditions(table, records)
    except InputError as error:
        logger.warning("The images go without their conditions. %s", error)
    return {record["file_name"]: record["conditions"] for record in records}
