"""Any log, photo or video, by its suffix."""

import logging
import pkgutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from vantage.errors import InputError, abridge
from vantage.media.images import IMAGE_SUFFIXES, find_files, natural, passed_over
from vantage.media.video import VIDEO_SUFFIXES, describe, read_frames, read_subtitles
from vantage.telemetry.djmd import read_djmd, with_djmd_angles
from vantage.telemetry.flight_logs import is_flight_log, read_flight_log
from vantage.telemetry.lens import for_shape
from vantage.telemetry.photos import read_photo
from vantage.telemetry.samples import Heights, Log
from vantage.telemetry.subtitles import Cue, from_cues, read_srt
from vantage.telemetry.timeline import Timeline
from vantage.terminal import remedy_for

logger = logging.getLogger(__name__)

_TABLES = (".csv", ".tsv")
# By name, since they need the `logs` extra.
_AUTOPILOTS = {
    ".ulg": "vantage.telemetry.ulog:read_ulog",
    ".bin": "vantage.telemetry.dataflash:read_dataflash",
    ".tlog": "vantage.telemetry.tlog:read_tlog",
}
_DATAFLASH_START = b"\xa3\x95\x80"
SIDECAR_SUFFIXES = (".srt", ".csv", *_AUTOPILOTS)  # in the order of preference
_NO_TAGS = (
    "it has no camera angles in tags that Vantage knows, which are DJI's, Autel's, Parrot's and Skydio's. "
    "State what is missing with --set"
)


def read_log(path: Path, heights: Heights | None = None, video: Path | None = None) -> Log:
    """A video's log is the SRT beside it, or else its own subtitles, a flight log of its name, or its djmd stream.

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
        return _for_frames_of(video, _with_angles_of(video, log)) if video else log
    if suffix in _TABLES:
        return read_flight_log(path, heights)
    if suffix in _AUTOPILOTS:
        try:
            return pkgutil.resolve_name(_AUTOPILOTS[suffix])(path, heights)
        except ModuleNotFoundError as error:  # as this file's fault, so that the others in its folder are still read
            raise InputError(f"{path}: {remedy_for(error) or error}") from None
    advice = " DJI's own logs are encrypted: convert this one to CSV first." if suffix in (".txt", ".dat") else ""
    raise InputError(f"{path} is not a log ({', '.join(SIDECAR_SUFFIXES)}), a photo or a video.{advice}")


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
    files = find_files(folder, {*IMAGE_SUFFIXES, *VIDEO_SUFFIXES, *SIDECAR_SUFFIXES, *_TABLES})
    unread = [
        path.name
        for path in find_files(folder, {".dat", ".txt"})
        if path.suffix.lower() != ".txt" or "flightrecord" in path.name.lower()
    ]
    if unread:
        logger.warning("Passed over logs in %s that must be converted to CSV first: %s.", folder, abridge(unread))
    if others := passed_over(folder):
        logger.warning(others)
    found = [path for path in files if (_is_log_table(path) if path.suffix.lower() in _TABLES else _may_be_log(path))]
    if not found:
        raise InputError(f"{folder} holds no logs, photos or videos.")
    with_videos = (beside for beside in _by_stem(found).values() if not VIDEO_SUFFIXES.isdisjoint(beside))
    sidecars = {_first_of(beside, SIDECAR_SUFFIXES) for beside in with_videos}
    return sorted((path for path in found if path not in sidecars), key=lambda path: natural(str(path)))


def _is_log_table(path: Path) -> bool:
    try:
        return is_flight_log(path)
    except InputError as error:
        logger.warning("Passed over %s", error)
        return False


def _may_be_log(path: Path) -> bool:
    """Firmware and weights are named .bin too."""
    if path.suffix.lower() != ".bin":
        return True
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(len(_DATAFLASH_START)) == _DATAFLASH_START
    return False


def _first_of(beside: Mapping[str, Path], suffixes: Iterable[str]) -> Path | None:
    return next((beside[suffix] for suffix in suffixes if suffix in beside and _may_be_log(beside[suffix])), None)


def _by_stem(paths: Iterable[Path]) -> dict[Path, dict[str, Path]]:
    """The files of each name by their suffixes, whatever the letter case."""
    groups: dict[Path, dict[str, Path]] = {}
    for path in paths:
        groups.setdefault(path.parent / path.stem.lower(), {})[path.suffix.lower()] = path
    return groups


def _read_for_video(video: Path, heights: Heights) -> Log:
    beside = _by_stem(video.parent.iterdir())[video.parent / video.stem.lower()]
    if ".srt" in beside and (log := read_log(beside[".srt"], heights)).samples:
        return _with_angles_of(video, log)
    log = replace(from_cues(video, [Cue(*cue) for cue in read_subtitles(video)], heights), is_embedded=True)
    if log.samples:
        return _with_angles_of(video, log)
    flight = _first_of(beside, SIDECAR_SUFFIXES[1:])
    return read_log(flight, heights) if flight else read_djmd(video, heights)


def _with_angles_of(video: Path, subtitles: Log) -> Log:
    """Subtitles that do not fit the video, or whose times start again, are on another clock than its djmd stream."""
    times = [sample.time_s or 0 for sample in subtitles.samples]
    lacks_angles = all(sample.pitch_deg is None for sample in subtitles.samples)
    if times and lacks_angles and times == sorted(times) and keeps_time_of(subtitles, video):
        with suppress(InputError):  # whatever reads its frames names it
            return with_djmd_angles(subtitles, video)
    return subtitles


def _for_frames_of(video: Path, log: Log) -> Log:
    """A frame that stands upright, or is nearly square, has another field of view than the usual one.

    An autopilot states the angle itself.
    """
    if not log.whole_flight and any(sample.hfov_deg for sample in log.samples):
        with suppress(InputError):  # whatever reads its frames names it
            height, width, _ = next(read_frames(video))[2].shape
            log.samples[:] = [
                replace(one, hfov_deg=one.hfov_deg and for_shape(one.hfov_deg, (width, height))) for one in log.samples
            ]
    return log
