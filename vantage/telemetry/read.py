"""Any log, photo or video, by its suffix."""

from pathlib import Path

from vantage.errors import InputError
from vantage.media.images import IMAGE_SUFFIXES
from vantage.media.video import VIDEO_SUFFIXES, read_subtitles
from vantage.telemetry.flight_logs import read_flight_log
from vantage.telemetry.photos import read_photo
from vantage.telemetry.samples import Heights, Log
from vantage.telemetry.subtitles import from_cues, read_srt


def read_log(path: Path, heights: Heights | None = None) -> Log:
    """A video's log is the SRT beside it, or else its own subtitles, or else a CSV of its name."""
    heights, suffix = heights or Heights(), path.suffix.lower()
    if not path.is_file():
        raise InputError(f"{path} is not a file.")
    if suffix in IMAGE_SUFFIXES:
        return read_photo(path, heights)[0]
    if suffix in VIDEO_SUFFIXES:
        return _read_for_video(path, heights)
    if suffix == ".srt":
        return read_srt(path, heights)
    if suffix in (".csv", ".tsv"):
        return read_flight_log(path, heights)
    advice = " DJI's own logs are encrypted: convert this one to CSV first." if suffix in (".txt", ".dat") else ""
    raise InputError(f"{path} is not an SRT, a CSV log, a photo or a video.{advice}")


def _read_for_video(video: Path, heights: Heights) -> Log:
    beside = {path.suffix.lower(): path for path in video.parent.iterdir() if path.stem.lower() == video.stem.lower()}
    if ".srt" in beside and (log := read_log(beside[".srt"], heights)).samples:
        return log
    log = from_cues(video, read_subtitles(video), heights)
    return read_log(beside[".csv"], heights) if ".csv" in beside and not log.samples else log
