"""A drone photo's tags: DJI's, Autel's, Parrot's and Skydio's."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from PIL import ExifTags, Image

from vantage.media.images import open_image, upright_size
from vantage.telemetry.gimbal import tidy_angles
from vantage.telemetry.lens import Size, field_of_view, film_width_mm
from vantage.telemetry.samples import ANGLE_LIMITS, SEA_LEVEL_ONLY, Heights, Log, Sample, fix
from vantage.telemetry.sun import light_at
from vantage.telemetry.tags import Tags

_Exif, _Gps = ExifTags.Base, ExifTags.GPS

# Each maker's XMP prefix, and its name for the camera's Pitch, Yaw and Roll. All count them as DJI does.
_MAKERS = {
    "dji": ("drone-dji", "Gimbal{}Degree"),
    "autel": ("drone", "Gimbal{}Degree"),
    "parrot": ("drone-parrot", "Camera{}Degree"),
    "skydio": ("drone-skydio", "CameraOrientationNED/{}"),
}
_UNIT_MM = {2: 25.4, 3: 10.0, 4: 1.0, 5: 0.001}  # by FocalPlaneResolutionUnit
_AGREEMENT = 0.2  # a 35 mm equivalent is rounded, and some makers define it on the width


def read_photo(path: Path, heights: Heights) -> tuple[Log, str | None]:
    """The photo as a log of one sample, and the date on which it was taken. No pixel is decoded."""
    with open_image(path) as image:
        xmp, size = image.info.get("xmp", b""), upright_size(image)
        exif = image.getexif() if "exif" in image.info or image.format == "TIFF" else Image.Exif()
        details = {_Exif.Make: exif.get(_Exif.Make, ""), **exif.get_ifd(ExifTags.IFD.Exif)}
        text = xmp.decode(errors="replace") if isinstance(xmp, bytes) else str(xmp)
        tags = Tags(text, details, exif.get_ifd(ExifTags.IFD.GPSInfo))
    maker, log = _maker(tags), Log(path, [], warnings=tags.warnings)
    prefix = _MAKERS.get(maker, _MAKERS["dji"])[0]
    latitude = tags.from_gps(_Gps.GPSLatitude) or tags.number(f"{prefix}:GpsLatitude", f"{prefix}:Latitude")
    longitude = tags.from_gps(_Gps.GPSLongitude) or tags.number(
        *(f"{prefix}:{name}" for name in ("GpsLongitude", "GpsLongtitude", "Longitude"))
    )
    if (above_sea := tags.number(f"{prefix}:AbsoluteAltitude")) is None:
        above_sea = tags.from_gps(_Gps.GPSAltitude)
    altitude = heights.above_takeoff(tags.number(f"{prefix}:RelativeAltitude", "Camera:AboveGroundAltitude"), above_sea)
    if altitude is None and above_sea is not None:
        log.warnings.append(SEA_LEVEL_ONLY)
    clocks, (pitch, yaw, roll) = _clocks(tags, maker), _angles(tags, maker)
    zoom = tags.positive(_Exif.DigitalZoomRatio)
    hfov = _field_of_view(tags, size, zoom or 1, maker)
    light = light_at(clocks, place := fix(latitude, longitude))
    log.samples.append(Sample(None, altitude, pitch, light, False, hfov, yaw, roll, zoom, place))
    tidy_angles(log)
    return log, clocks[0].date().isoformat() if clocks else None


def _maker(tags: Tags) -> str:
    """By the XMP prefix, or else by EXIF. Empty if the photo does not say."""
    make = str(tags.exif[_Exif.Make]).strip("\0 ").casefold()
    named = (maker for maker, (prefix, _) in _MAKERS.items() if re.search(rf"[\s<]{prefix}:", tags.xmp))
    return next(named, next((maker for maker in _MAKERS if make.startswith(maker)), make))


def _angles(tags: Tags, maker: str) -> list[float | None]:
    """Pitch, yaw and roll."""

    def read(name: str) -> list[float | None]:
        return [tags.number(name.format(axis.title()), limit=limit) for axis, limit in ANGLE_LIMITS.items()]

    if maker in _MAKERS and (angles := read(":".join(_MAKERS[maker]))) != [None] * 3:
        return angles
    if maker in ("autel", "parrot", ""):  # Pix4D's tags. Other makers put the airframe's angles there.
        from_nadir, yaw, roll = read("Camera:{}")
        return [None if from_nadir is None else round(from_nadir - 90, 6), yaw, roll]
    return [None] * 3


def _clocks(tags: Tags, maker: str) -> list[datetime]:
    """Each instant that the clock could mean."""
    clock, offset = (str(tags.exif.get(tag)).strip("\0 ") for tag in (_Exif.DateTimeOriginal, _Exif.OffsetTimeOriginal))
    with suppress(ValueError):
        return [datetime.strptime(clock + offset, "%Y:%m:%d %H:%M:%S%z")]
    with suppress(ValueError):
        local = datetime.strptime(clock, "%Y:%m:%d %H:%M:%S")
        return [local, local.replace(tzinfo=UTC)] if maker in ("parrot", "skydio") else [local]
    return []


def _field_of_view(tags: Tags, size: Size, zoom: float, maker: str) -> float | None:
    """Across the upright picture. Lengths are in its own pixels, so it may have been resized or turned."""
    taken = sorted(tags.positive(tag) or 0 for tag in (_Exif.ExifImageWidth, _Exif.ExifImageHeight))
    equivalent = tags.positive(_Exif.FocalLengthIn35mmFilm)
    rough = equivalent and equivalent * size[0] / film_width_mm(size)
    # A resized photo's tags may give its new size or none, but keep the old focal length in pixels.
    share = _focal_share(tags, taken[1] or (max(size) if rough else 0))
    exact = share and share * max(size)
    focal = exact if exact and (not rough or abs(math.log(exact / rough)) < _AGREEMENT) else rough
    if not focal:
        cause = "its tags give no size for the sensor" if "FocalLength" in tags.xmp else None
    elif taken[0] and abs(math.log(taken[1] / taken[0] * min(size) / max(size))) > 0.03:
        cause = "it was cropped or stretched"
    elif tags.text("Camera:ModelType") == "fisheye":
        cause = "its lens is a fisheye"
    elif zoom != 1 and maker not in ("dji", "autel"):  # phones count it in
        cause = "its focal length may or may not include its digital zoom"
    else:
        return field_of_view(size[0], focal * zoom)
    if cause:
        tags.warnings.append(f"{cause}, so its field of view is unknown. State --set hfov_deg=DEGREES")
    return None


def _focal_share(tags: Tags, full_px: float) -> float | None:
    """The calibrated or physical focal length, as a share of the long side, which had `full_px` in the camera."""
    if focal := tags.number("drone-dji:CalibratedFocalLength", "drone-skydio:CalibratedFocalLength/X"):
        centre = tags.number("drone-dji:CalibratedOpticalCenterX", "drone-skydio:CalibratedOpticalCenter/X")
        length = full_px
    else:
        is_in_mm = tags.text("Camera:PerspectiveFocalLengthUnits") in (None, "mm")
        focal = (is_in_mm and tags.number("Camera:PerspectiveFocalLength")) or tags.positive(_Exif.FocalLength) or 0
        point = re.match(r"\d+\.\d+", tags.text("Camera:PrincipalPoint") or "")
        centre = float(point[0]) if point else None
        unit_mm = _UNIT_MM.get(int(tags.positive(_Exif.FocalPlaneResolutionUnit) or 2), 0)
        length = full_px * unit_mm / (tags.positive(_Exif.FocalPlaneXResolution) or math.inf)
    if centre and abs(2 * centre - length) > 0.1 * centre:  # it is only near the middle, but resizing leaves it alone
        length = 2 * centre
    return focal / length if focal > 0 and length > 0 else None
