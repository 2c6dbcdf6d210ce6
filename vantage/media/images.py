"""Image files as upright 8-bit RGB arrays."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Set
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from vantage.errors import InputError
from vantage.limits import MAX_PIXELS, require_pixels
from vantage.media import deep

type Pixels = NDArray[np.uint8]

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".pgm", ".ppm", ".pnm"}
)
UNREAD_SUFFIXES = frozenset(
    {".heic", ".heif", ".hif", ".avif", ".jxl", ".jp2", ".j2k", ".exr", ".hdr", ".pfm", ".psd", ".tga"}
    | {".dng", ".raw", ".arw", ".cr2", ".cr3", ".nef", ".nrw", ".orf", ".raf", ".rw2", ".pef", ".srw", ".gpr"}
    | {".iiq", ".3fr", ".braw", ".r3d", ".crm"}  # survey and cinema cameras
    | {".insv", ".insp", ".360", ".osv"}  # 360° cameras
    | {".ogv", ".dv", ".rm", ".dav"}
    | {".seq", ".csq", ".fff", ".tmc", ".irg", ".ravi"}  # thermal cameras
    | {".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg", ".yuv"}  # bare streams, whose frames have no times
)
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "GIF", "PPM")  # Pillow hands EPS, whatever its name, to Ghostscript
_QUARTER_TURNS = (5, 6, 7, 8)  # EXIF orientations that swap width and height


class UnreadableImageError(InputError):
    """The file is missing, damaged or too large."""


def find_images(folder: Path) -> list[Path]:
    return find_files(folder, IMAGE_SUFFIXES)


def find_files(folder: Path, suffixes: Set[str]) -> list[Path]:
    """In a folder and its subfolders, in a fixed order; not hidden ones, such as the `._x.jpg` that macOS leaves."""
    found, seen = [], set()
    for parent, subfolders, names in folder.walk(follow_symlinks=True):
        seen.add(parent.resolve())
        subfolders[:] = [name for name in subfolders if name[0] != "." and (parent / name).resolve() not in seen]
        found += [path for name in names if name[0] != "." and (path := parent / name).suffix.lower() in suffixes]
    return sorted(found)


def natural(name: str) -> list[str | int]:
    """A key that sorts frame 9 before frame 10."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name.casefold())]


def passed_over(folder: Path) -> str | None:
    """A sentence that counts the pictures and videos under a folder whose formats Vantage does not read."""
    return count_unread(find_files(folder, UNREAD_SUFFIXES), f" in {folder}")


def count_unread(paths: Iterable[Path], where: str = "") -> str | None:
    counts = Counter(suffix for path in paths if (suffix := path.suffix.lower()) in UNREAD_SUFFIXES)
    if not counts:
        return None
    listed = ", ".join(f"{count} {suffix}" for suffix, count in counts.most_common())
    return f"Passed over files{where} that Vantage cannot read ({listed}): convert them to JPEG, TIFF or MP4."


@contextmanager
def open_image(path: str | Path) -> Iterator[Image.Image]:
    """Pillow's `open`, with decoding failures reported as bad input."""
    try:
        # Given a path, Pillow maps an uncompressed TIFF into memory, and scrambles one that is rotated.
        with open(path, "rb") as file, _open(file) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError:
        raise UnreadableImageError(f"{path} is over the limit of {MAX_PIXELS // 10**6} megapixels.") from None
    except (OSError, SyntaxError, ValueError) as error:
        cause = "not an image file" if isinstance(error, UnidentifiedImageError) else getattr(error, "strerror", None)
        raise UnreadableImageError(f"{path}: cannot read this image: {cause or error}") from None


def image_size(path: str | Path) -> tuple[int, int]:
    """The upright (width, height), from the header alone."""
    with open_image(path) as image:
        return upright_size(image)


def read_image(
    path: str | Path,
    labelled_size: tuple[int, int] | None = None,
    window: tuple[int, int, int, int] | None = None,
) -> Pixels:
    """Decode to (H, W, 3) RGB. Grey is repeated, and deeper than 8 bits is stretched to the frame's range.

    Args:
        labelled_size: the (width, height) that the annotations state. Some labelling tools disregard
            the EXIF rotation; if this size fits only the stored pixels, they are left as stored.
        window: the (left, top, right, bottom) of the only part wanted.
    """
    with open_image(path) as image:
        upright = _is_labelled_upright(image, labelled_size, path)
        eight_bit = deep.to_eight_bits(image, path) if deep.is_deep(image) else image
        if upright:
            ImageOps.exif_transpose(eight_bit, in_place=True)
        return np.asarray((eight_bit.crop(window) if window else eight_bit).convert("RGB"))


def as_pixels(image: str | Path | Pixels) -> Pixels:
    """What a caller passes to a model."""
    if isinstance(image, str | Path):
        return read_image(image)
    if (pixels := np.asarray(image)).dtype != np.uint8 or pixels.shape[2:] != (3,) or not pixels.size:
        raise InputError(
            f"An image is a path or an (H, W, 3) RGB array of uint8, not {pixels.shape} of {pixels.dtype}."
        )
    return pixels


def resize(image: Pixels, width: int, height: int, antialias: bool = True) -> Pixels:
    if (height, width) == image.shape[:2]:
        return image
    require_pixels(width, height, "An image at the model's scale")
    # Exact halving is several times quicker than any other averaging.
    while antialias and all(
        side % 2 == 0 and side >= 4 * new for side, new in zip(image.shape, (height, width), strict=False)
    ):
        image = np.asarray(cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), np.uint8)
    # Bilinear shrinking aliases once it skips pixels.
    method = cv2.INTER_AREA if antialias and width < 0.75 * image.shape[1] else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, (max(width, 1), max(height, 1)), interpolation=method))


def rescale(image: Pixels, scale: float) -> Pixels:
    return resize(image, round(image.shape[1] * scale), round(image.shape[0] * scale))


def verify_image(path: str | Path, labelled_size: tuple[int, int] | None = None, decode: bool = True) -> None:
    """Raise what `read_image` would, at less cost. Without `decode`, only the header is checked."""
    with open_image(path) as image:
        _is_labelled_upright(image, labelled_size, path)
        if decode and deep.is_deep(image):
            deep.to_eight_bits(image, path)
        elif decode:
            image.draft(None, (1, 1))
            image.load()


def _open(file: IO[bytes]) -> Image.Image:
    try:
        return Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        if header := deep.open_tiff_header(file):
            return header
        raise


def _is_labelled_upright(image: Image.Image, labelled_size: tuple[int, int] | None, path: str | Path) -> bool:
    if labelled_size not in (None, image.size, upright_size(image)):
        raise InputError(
            f"{path} is {image.width}x{image.height}, but its annotations are for "
            f"{'x'.join(map(str, labelled_size or ()))}. Was it resized after labelling?"
        )
    return labelled_size in (None, upright_size(image))


def upright_size(image: Image.Image) -> tuple[int, int]:
    # Pillow's TIFF reader reports the upright size itself; a PNG's getexif() decodes the whole image.
    tagged = image.format != "TIFF" and "exif" in image.info
    turned = tagged and image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS
    return (image.height, image.width) if turned else image.size
