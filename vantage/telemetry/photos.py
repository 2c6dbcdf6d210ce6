"""A DJI photo's XMP and EXIF tags."""

import math
import re
from datetime import datetime
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image

from vantage.media.images import open_image
from vantage.telemetry.samples import SEA_LEVEL_ONLY, Heights, Log, Sample
from vantage.telemetry.sun import light_at


def read_photo(path: Path, heights: Heights) -> tuple[Log, str | None]:
    """The photo as a log of one sample, and the date on which it was taken. No pixel is decoded."""
    with open_image(path) as image:
        xmp = image.info.get("xmp", b"")
        exif = image.getexif() if "exif" in image.info or image.format == "TIFF" else Image.Exif()
        gps, details = exif.get_ifd(ExifTags.IFD.GPSInfo), exif.get_ifd(ExifTags.IFD.Exif)
    text = xmp.decode(errors="replace") if isinstance(xmp, bytes) else str(xmp)
    taken = _clock(details.get(ExifTags.Base.DateTimeOriginal))
    latitude = _degrees(gps, ExifTags.GPS.GPSLatitude, "S") or _tag(text, "GpsLatitude")
    longitude = _degrees(gps, ExifTags.GPS.GPSLongitude, "W") or _tag(text, "GpsLongt?itude")
    above_sea = _tag(text, "AbsoluteAltitude")
    altitude = heights.above_takeoff(_tag(text, "RelativeAltitude"), above_sea)
    sample = Sample(
        None, altitude, _tag(text, "GimbalPitchDegree"), light_at([taken] if taken else [], latitude, longitude)
    )
    warnings = [SEA_LEVEL_ONLY] if altitude is None and above_sea is not None else []
    return Log(path, [sample], warnings=warnings), taken.date().isoformat() if taken else None


def _tag(xmp: str, name: str) -> float | None:
    """The camera writes attributes; photo editors rewrite them as elements."""
    match = re.search(rf"""drone-dji:{name}\s*(?:=\s*["']|>)\s*([-+]?\d+(?:\.\d+)?)\s*["'<]""", xmp)
    return float(match[1]) if match else None


def _degrees(gps: dict[int, Any], tag: int, negative: str) -> float | None:
    try:
        value = sum(float(part) / 60**place for place, part in enumerate(gps[tag]))
    except (KeyError, TypeError, ValueError):
        return None
    # Each coordinate's hemisphere is in the tag before it.
    return None if math.isnan(value) else -value if str(gps.get(tag - 1, "")).upper().startswith(negative) else value


def _clock(text: Any) -> datetime | None:
    try:
        return datetime.strptime(str(text).strip("\0 "), "%Y:%m:%d %H:%M:%S")
    except ValueError:
        return None
