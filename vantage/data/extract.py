"""Cut a video into frames to label, each with its conditions."""

import glob
import logging
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from PIL import Image

from vantage.data import conditions
from vantage.errors import InputError
from vantage.files import replacing
from vantage.media import video as videos
from vantage.telemetry import Heights, read_log
from vantage.telemetry.timeline import Timeline
from vantage.terminal import track

logger = logging.getLogger(__name__)


def extract_frames(
    video: Path,
    output: Path,
    *,
    every_s: float = 1.0,
    log: Path | None = None,
    offset_s: float | None = None,
    heights: Heights | None = None,
    stated: Mapping[str, Any] | None = None,
    name: str | None = None,
) -> list[conditions.Row]:
    """Add frames to `output/images` and their rows to `output/conditions.csv`. Returns the new rows.

    Args:
        log: by default, the one beside the video or inside it.
        offset_s: the log's time at the first frame.
        stated: values for the whole clip. They replace the log's.
        name: the clip's, for its frames and its group; by default the video's.
    """
    if not (every_s == 0 or every_s >= 0.001):
        raise InputError(f"--every is {every_s:g}, but must be a number of seconds, or 0 for every frame.")
    name = re.sub(r"[^\w.-]+", "_", name or video.stem).strip(".-") or "clip"
    table, folder = conditions.find_file(output), output / "images"
    earlier = conditions.read_conditions(table) if table.exists() else []
    pattern = f"{glob.escape(name)}_{'[0-9]' * 6}*.jpg"
    if any(folder.glob(pattern, case_sensitive=False)) or any(Path(row.file).match(pattern) for row in earlier):
        raise InputError(f"{output} already has a clip named {name}. If this is another one, give it a --name.")

    duration = videos.describe(video).duration_s
    flight = read_log(log or video, heights)
    for warning in flight.warnings:
        logger.warning("%s: %s.", flight.path, warning)
    timeline = Timeline(flight, duration, offset_s)
    rows: list[conditions.Row] = []
    expected = math.ceil(duration / every_s) if duration and every_s else 0
    try:
        for number, time, image in track(videos.sample_frames(video, every_s), "frame", expected):
            file = f"images/{name}_{number:06}.jpg"
            with replacing(output / file) as target:
                Image.fromarray(image).save(target, "JPEG", quality=95)
            rows.append(conditions.Row(file, {"group": name, **timeline.at(time).conditions(), **(stated or {})}))
    finally:  # the frames before a damaged one keep their rows
        if rows:
            conditions.extend_conditions(table, rows, ("group", *conditions.STANDARD_COLUMNS))
    if not rows:
        raise InputError(f"{video} has no frames.")
    for column in conditions.STANDARD_COLUMNS:
        if unknown := sum(column not in row.values for row in rows):
            advice = f"--set {column}=VALUE states it" if flight.samples else "no log was found; name one with --log"
            logger.warning("%s is unknown for %d of %d frames: %s.", column, unknown, len(rows), advice)
    return rows
