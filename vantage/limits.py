"""How large an input may be. docs/limits.md states the same, and anything larger is refused before it is read."""

from pathlib import Path

from vantage.errors import InputError

MAX_PIXELS = 178_000_000
MAX_VIEWED_PIXELS = 2_000_000_000  # one frame's views together
MAX_BOXES = 20_000  # in one image

_MB = 10**6
YAML_BYTES = 2 * _MB
LABEL_BYTES = 50 * _MB  # one image's labels
TEXT_BYTES = 500 * _MB
JSON_BYTES = 2000 * _MB
BINARY_LOG_BYTES = 2000 * _MB
MODEL_BYTES = 8000 * _MB

_MAX_VALUES = 500_000
_MAX_DEPTH = 30


def require_size(path: Path, limit: int) -> None:
    """A device or a pipe has no size, and might never end."""
    size = path.stat().st_size
    if not path.is_file():
        raise InputError(f"{path} is not a file.")
    if size > limit:
        raise InputError(f"{path} has {size / _MB:,.0f} MB, but the limit for such a file is {limit // _MB:,} MB.")


def require_pixels(width: int, height: int, where: object) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{where}: {width}x{height} is over the limit of {MAX_PIXELS // 10**6} megapixels.")


def require_boxes(count: int, where: object) -> None:
    if count > MAX_BOXES:
        raise InputError(f"{where}: an image has more boxes than the limit of {MAX_BOXES:,}. Cut it into tiles.")


def require_modest(settings: object, where: object) -> None:
    """YAML and pickle can repeat a part by reference, so that a few lines unfold into billions of values."""
    level, count = [settings], 0
    for _ in range(_MAX_DEPTH):
        nested = [one for one in level if isinstance(one, dict | list | tuple | set)]
        if not nested:
            return
        if (count := count + sum(map(len, nested))) > _MAX_VALUES:
            break
        level = [item for one in nested for item in (one.values() if isinstance(one, dict) else one)]
    raise InputError(f"{where}: settings are limited to {_MAX_VALUES:,} values, nested {_MAX_DEPTH} deep.")
