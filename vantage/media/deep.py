"""Pictures and video frames with more than 8 bits a channel.

Pillow decodes them only in grey. It cuts 16-bit colour to 8 bits, and does not open floating-point colour.
"""

from pathlib import Path
from typing import IO, Any

import av
import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, TiffImagePlugin

from vantage.media.stretch import stretch

_Tag = ExifTags.Base
_GDAL_NODATA = 42113
_RGB, _FLOAT, _BAND_BY_BAND = 2, 3, 2  # TIFF's codes for PhotometricInterpretation, SampleFormat, PlanarConfiguration


class _TiffHeader(TiffImagePlugin.TiffImageFile):
    """The size and tags of a TIFF whose pixels Pillow has no mode for."""

    def _setup(self) -> None:
        width, height = int(self.tag_v2[_Tag.ImageWidth]), int(self.tag_v2[_Tag.ImageLength])
        self._size = (height, width) if self.tag_v2.get(_Tag.Orientation) in (5, 6, 7, 8) else (width, height)
        self._mode = "RGB"

    def load(self) -> Any:
        raise OSError("its pixels are of a kind that cannot be read here")


def open_tiff_header(file: IO[bytes]) -> Image.Image | None:
    """None unless the file is a deep TIFF."""
    file.seek(0)
    try:
        header = _TiffHeader(file)
    except SyntaxError:  # Pillow's word for another format
        return None
    return header if is_deep(header) else None


def is_deep(image: Image.Image) -> bool:
    """From the header of an image that has not been loaded."""
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return max(image.tag_v2.get(_Tag.BitsPerSample, (1,))) > 8
    if image.format in ("PNG", "PPM") and not _is_grey(image):
        layout = image.tile[0][3] if image.tile else ""  # type: ignore[attr-defined]
        # A PNG's is a name such as RGB;16B, and a PPM's may end in its largest value.
        return ";16" in layout if isinstance(layout, str) else isinstance(layout[-1], int) and layout[-1] > 255
    return _is_grey(image)


def to_eight_bits(image: Image.Image, path: str | Path) -> Image.Image:
    """A deep image as RGB, stretched, and tagged with the rotation that it still needs."""
    tags: Any = getattr(image, "tag_v2", {})
    orientation = image.getexif().get(_Tag.Orientation, 1) if "exif" in image.info else 1
    if _is_grey(image):
        values = np.asarray(image)[..., None]
    elif tags and _suits_opencv(tags):
        values = _decode_by_opencv(path)
    else:  # unlike the other two, it leaves a TIFF as it is stored
        values, orientation = _decode_by_ffmpeg(path, image), tags.get(_Tag.Orientation, orientation)
    no_data = image.info.get("transparency") if _is_grey(image) else None
    if _GDAL_NODATA in tags:
        no_data = float(tags[_GDAL_NODATA].strip("\0 "))
    has_alpha = values.shape[2] == 4 and tags.get(_Tag.ExtraSamples, (1,))[-1] != 0  # else it is infrared, say
    result = Image.fromarray(stretch(values[..., :3], values[..., 3] != 0 if has_alpha else None, no_data))
    result.getexif()[_Tag.Orientation] = orientation
    return result


def frame_values(frame: av.VideoFrame) -> NDArray[Any]:
    """(H, W, C), as grey, RGB or RGBA, with no loss of depth."""
    channels = frame.format.components
    kept = "f32" in frame.format.name
    return np.atleast_3d(frame.to_ndarray(format=None if kept else "gray16le" if len(channels) == 1 else "rgba64le"))


def _is_grey(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def _suits_opencv(tags: Any) -> bool:
    """It misreads other layouts without a word."""
    bands, is_float = tags.get(_Tag.SamplesPerPixel, 1), _FLOAT in tags.get(_Tag.SampleFormat, ())
    is_colour = bands in (3, 4) and (is_float or tags.get(_Tag.PhotometricInterpretation) == _RGB)
    return bands == 1 or (is_colour and tags.get(_Tag.PlanarConfiguration) != _BAND_BY_BAND)


def _decode_by_opencv(path: str | Path) -> NDArray[Any]:
    level = cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # it warns of each GeoTIFF tag
    try:
        values = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error:
        values = None
    finally:
        cv2.utils.logging.setLogLevel(level)
    if values is None:
        raise OSError("it is damaged, or its pixels are neither 16-bit integers nor 32-bit or 64-bit floats")
    return values[..., None] if values.ndim == 2 else values[..., [2, 1, 0, 3][: values.shape[2]]]


def _decode_by_ffmpeg(path: str | Path, image: Image.Image) -> NDArray[Any]:
    if tags := getattr(image, "tag_v2", None):
        bands, kind = (
            tags.get(_Tag.SamplesPerPixel),
            (tags[_Tag.BitsPerSample][0], tags.get(_Tag.SampleFormat, (1,))[0]),
        )
        is_known = (kind == (16, 1) and bands in (2, 3, 4)) or (kind == (32, _FLOAT) and bands in (3, 4))
        if not is_known or _Tag.TileWidth in tags:
            raise OSError(f"save its {bands} bands as one grey band, or as RGB that is interleaved by pixel")
    decoder = av.CodecContext.create(str(image.format).lower(), "r")
    try:
        frames = decoder.decode(av.Packet(Path(path).read_bytes()))
    except av.FFmpegError as error:
        raise OSError(error.strerror) from None
    if not (frames and isinstance(frames[0], av.VideoFrame)):
        raise OSError("it is damaged")
    return frame_values(frames[0])
