"""Cut a video into frames to label, each with its conditions."""

import glob
import logging
import math
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from PIL import Image

from vantage.curation.choice import Choice
from vantage.data import condition_table
from vantage.data.resolving import Resolver, Stated
from vantage.errors import InputError
from vantage.media import video as videos
from vantage.outputs import Outputs
from vantage.telemetry import Heights
from vantage.telemetry.conditions import STANDARD_COLUMNS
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
    choice: Choice | None = None,
) -> list[condition_table.Row]:
    """Add frames to `output/images` and their rows to `output/conditions.csv`. Returns the new rows.

    Args:
        log: by default, the one beside the video or inside it.
        offset_s: the log's time at the first frame.
        stated: values for the whole clip. They replace the log's.
        name: the clip's, for its frames and, unless a conditions.csv gives one, its group; by default the video's.
        choice: keep only some of those frames.
    """
    if not (every_s == 0 or every_s >= 0.001):
        raise InputError(f"--every is {every_s:g}, but must be a number of seconds, or 0 for every frame.")
    name = re.sub(r"[^\w.-]+", "_", name or video.stem).strip(".-") or "clip"
    table, pattern = condition_table.find_file(output), f"{glob.escape(name)}_{'[0-9]' * 6}*.jpg"
    video = Path(os.path.abspath(video))
    resolver = Resolver([video], Stated(stated or {}, heights or Heights(), log, offset_s))
    conditions_at, group = resolver.of_video(video), resolver.groups.get(video, name)
    duration, damage = videos.describe(video).duration_s, None
    expected = math.ceil(duration / every_s) if duration and every_s else 0
    rows: list[condition_table.Row] = []
    with Outputs(output, f"extract {name}", outdated=["images/*"]) as outputs:
        earlier = condition_table.read_conditions(table) if table.exists() else []
        has_frames = any((output / "images").glob(pattern, case_sensitive=False)) and not outputs.was_cut_off
        if has_frames or any(Path(row.file).match(pattern) for row in earlier):
            raise InputError(f"{output} already has a clip named {name}. If this is another one, give it a --name.")
        (outputs.draft / "images").mkdir()
        kept = choice.among(video, every_s, conditions_at, expected) if choice else None
        try:
            for number, time, image in track(videos.sample_frames(video, every_s), "frame", expected):
                if kept is not None and number not in kept:
                    continue
                Image.fromarray(image).save(outputs.draft / (file := f"images/{name}_{number:06}.jpg"), quality=95)
                rows.append(condition_table.Row(file, {"group": group, **conditions_at(time).without_aliases()}))
        except InputError as error:  # the frames that could be read are kept
            damage = error
        if not rows:
            raise damage or InputError(f"{video} has no frames.")
        outputs.amend(table.name, lambda: condition_table.with_rows(table, rows, ("group", *STANDARD_COLUMNS)))
    for column in STANDARD_COLUMNS:
        if unknown := sum(column not in row.values for row in rows):
            advice = f"name a log that has it with --log, or state it with --set {column}=VALUE"
            logger.warning("%s is unknown for %d of %d frames: %s.", column, unknown, len(rows), advice)
    if damage:
        raise InputError(f"{damage} The {len(rows)} frames that could be read are in {output / 'images'}.")
    return rows
