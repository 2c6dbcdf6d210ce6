"""Any log, photo or video, by its suffix."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from vantage.errors import InputError, abridge
from vantage.media.images import IMAGE_SUFFIXES, find_files, natural, passed_over
from vantage.media.video import VIDEO_SUFFIXES, describe, read_frames, read_subtitles
from vantage.telemetry.flight_logs import is_flight_log, read_flight_log
from vantage.telemetry.lens import for_shape
from vantage.telemetry.photos import read_photo
from vantage.telemetry.samples import Heights, Log
from vantage.telemetry.subtitles import Cue, from_cues, read_srt
from vantage.telemetry.timeline import Timeline

logger = logging.getLogger(__name__)

_TABLES = (".csv", ".tsv")
_UNREAD_LOGS = (".dat", ".ulg", ".tlog")
_NO_TAGS = (
    "it has no camera angles in tags that Vantage knows, which are DJI's, Autel's, Parrot's and Skydio's. "
    "State what is missing with --set"
)


def read_log(path: Path, heights: Heights | None = None, video: Path | None = None) -> Log:
    """A video's log is the SRT beside it, or else its own subtitles, or else a CSV of its name.

    Args:
        video: the one that the log is for, if that is not `path`. Without one, fields of view are for a 16:9 frame.
    """
    heights, suffix = heights or Heights(), path.suffix.lower()
    if not path.is_file():
        raise InputError(f"{path} is not a file.")
    if suffix in IMAGE_SUFFIXES:
        log, _ = read_photo(path, heights)
        if log.samples[0].pitch_deg is None and not any("gimbal" in warning.lower() for warning in log.warnings):
            log.warnings.append(_NO_TAGS)
        return log
    if suffix in VIDEO_SUFFIXES:
        return _for_frames_of(video or path, _read_for_video(path, heights))
    if suffix == ".srt":
        log = read_srt(path, heights)
        return _for_frames_of(video, log) if video else log
    if suffix in _TABLES:
        return read_flight_log(path, heights)
    advice = " DJI's own logs are encrypted: convert this one to CSV first." if suffix in (".txt", ".dat") else ""
    raise InputError(f"{path} is not an SRT, a CSV log, a photo or a video.{advice}")


def keeps_time_of(log: Log, path: Path) -> bool:
    """Whether the times are that file's own. A log that lies beside a video may be a whole flight's, or another's."""
    if log.path == path:
        return True
    try:
        Timeline(log, describe(path).duration_s)
    except InputError:
        return False
    return not log.whole_flight


def find_logs(paths: Sequence[Path]) -> list[Path]:
    """Files as they are, and for each folder the logs, photos and videos under it. A video stands for its own log."""
    return list(dict.fromkeys(one for path in paths for one in (_find_in(path) if path.is_dir() else [path])))


def _find_in(folder: Path) -> list[Path]:
    files = find_files(folder, {*IMAGE_SUFFIXES, *VIDEO_SUFFIXES, ".srt", *_TABLES})
    unread = [
        path.name
        for path in find_files(folder, {*_UNREAD_LOGS, ".txt"})
        if path.suffix.lower() != ".txt" or "flightrecord" in path.name.lower()
    ]
    if unread:
        logger.warning("Passed over logs in %s that must be converted to CSV first: %s.", folder, abridge(unread))
    if others := passed_over(folder):
        logger.warning(others)
    found = [path for path in files if path.suffix.lower() not in _TABLES or _is_log_table(path)]
    if not found:
        raise InputError(f"{folder} holds no logs, photos or videos.")
    with_videos = (beside for beside in _by_stem(found).values() if not VIDEO_SUFFIXES.isdisjoint(beside))
    sidecars = {beside.get(".srt", beside.get(".csv")) for beside in with_videos}
    return sorted((path for path in found if path not in sidecars), key=lambda path: natural(str(path)))


def _is_log_table(path: Path) -> bool:
    try:
        return is_flight_log(path)
    except InputError as error:
        logger.warning("Passed over %s", error)
        return False


def _by_stem(paths: Iterable[Path]) -> dict[Path, dict[str, Path]]:
    """The files of each name by their suffixes, whatever the letter case."""
    groups: dict[Path, dict[str, Path]] = {}
    for path in paths:
        groups.setdefault(path.parent / path.stem.lower(), {})[path.suffix.lower()] = path
    return groups


def _read_for_video(video: Path, heights: Heights) -> Log:
    beside = _by_stem(video.parent.iterdir())[video.parent / video.stem.lower()]
    if ".srt" in beside and (log := read_log(beside[".srt"], heights)).samples:
        return log
    log = replace(from_cues(video, [Cue(*cue) for cue in read_subtitles(video)], heights), is_embedded=True)
    return read_log(beside[".csv"], heights) if ".csv" in beside and not log.samples else log


def _for_frames_of(video: Path, log: Log) -> Log:
    """A frame that stands upright, or is nearly square, has another field of view than the usual one."""
    if any(sample.hfov_deg for sample in log.samples):
        with suppress(InputError):  # whatever reads its frames names it
            height, width, _ = next(read_frames(video))[2].shape
            log.samples[:] = [
                replace(one, hfov_deg=one.hfov_deg and for_shape(one.hfov_deg, (width, height))) for one in log.samples
            ]
    return log
