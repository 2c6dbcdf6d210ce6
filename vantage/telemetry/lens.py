"""A focal length to a field of view."""

import math

type Size = tuple[float, float]

VIDEO_SHAPE = (16, 9)
_FILM_DIAGONAL_MM = math.hypot(36, 24)
_WIDEST_SENSOR = 1.55  # 3:2


def film_width_mm(size: Size) -> float:
    """The width that a frame of this shape takes of 35 mm film, whose diagonal stands for the whole sensor's.

    A frame that is longer than any sensor is taken for a strip along the whole length of a 4:3 one.
    """
    long, short = max(size), min(size)
    sensor_short = short if long <= _WIDEST_SENSOR * short else long * 3 / 4
    return _FILM_DIAGONAL_MM * size[0] / math.hypot(long, sensor_short)


def field_of_view(width: float, focal_length: float) -> float:
    """In degrees, from two lengths in one unit."""
    return round(math.degrees(2 * math.atan(width / 2 / focal_length)), 3)


def for_shape(hfov_deg: float, size: Size) -> float:
    """From that of a 16:9 frame to that of another shape behind the same lens."""
    return field_of_view(2 * math.tan(math.radians(hfov_deg) / 2) * film_width_mm(size), film_width_mm(VIDEO_SHAPE))
