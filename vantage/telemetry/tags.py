"""Numbers from a photo's XMP and EXIF tags."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from PIL import ExifTags

from vantage.telemetry.samples import NO_VALUE


class Tags:
    """A value that is there but makes no sense is named in `warnings`, and never quoted: it could be a position."""

    def __init__(self, xmp: str, exif: Mapping[int, Any], gps: Mapping[int, Any]) -> None:
        self.xmp, self.exif, self.gps = xmp, exif, gps
        self.warnings: list[str] = []

    def text(self, name: str) -> str | None:
        """Of an XMP property, or with `structure/field` of a field. Each may be an attribute or an element."""
        xmp = self.xmp
        if "/" in name:
            structure, field = name.split("/")
            xmp = xmp.partition(f"<{structure}")[2]
            xmp, name = xmp.partition(f"</{structure}" if f"</{structure}" in xmp else "/>")[0], rf"(?:[\w-]+:)?{field}"
        match = re.search(rf"""[\s<]{name}\s*(?:=\s*["']|>)([^"'<]*)""", xmp)
        return match[1].strip() if match else None

    def number(self, *names: str, limit: float = math.inf) -> float | None:
        """From the first of these XMP properties that has one, as a decimal or a fraction."""
        for name in names:
            if (text := self.text(name)) is not None and not NO_VALUE.fullmatch(text):
                above, _, below = text.replace(",", ".").partition("/")
                with suppress(ValueError, ZeroDivisionError):
                    if abs(value := float(above) / float(below or 1)) < limit:
                        return value
                self.warnings.append(f"its tag {name} holds no possible number, and is left out")
        return None

    def positive(self, tag: ExifTags.Base) -> float | None:
        """From EXIF, where 0 and 0/0 mean unknown."""
        with suppress(KeyError, TypeError, ValueError):
            return value if 0 < (value := float(self.exif[tag])) < math.inf else None
        return None

    def from_gps(self, tag: ExifTags.GPS) -> float | None:
        """A latitude, a longitude or an altitude. The sign of each is in the tag before it."""
        try:
            parts = self.gps[tag] if isinstance(self.gps[tag], tuple) else [self.gps[tag]]
            value = sum(float(part) / 60**place for place, part in enumerate(parts))
        except KeyError, TypeError, ValueError:
            return None
        sign = self.gps.get(tag - 1)
        is_negative = sign in (1, b"\1") or str(sign).upper().startswith(("S", "W"))
        return None if math.isnan(value) else -value if is_negative else value
