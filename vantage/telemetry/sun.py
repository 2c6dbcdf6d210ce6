"""Day or night, by the sun's elevation."""

from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

import astral
import astral.sun
import tzfpy

from vantage.telemetry.samples import Position

_SUNRISE_DEG = -0.833
_CIVIL_DUSK_DEG = -6.0


def light_at(times: Iterable[datetime], position: Position | None) -> str | None:
    """None in twilight, without a fix, or if the readings of an ambiguous clock disagree.

    Args:
        times: each possible reading. One without a time zone is civil time at that place.
    """
    if not position:
        return None
    place = round(position[1], 2), round(position[0], 2)
    lights = {_light(time.replace(second=0, microsecond=0), *place) for time in times}
    return lights.pop() if len(lights) == 1 else None


@lru_cache(maxsize=4096)
def _light(time: datetime, latitude: float, longitude: float) -> str | None:
    if not 2000 < time.year < 2200:  # a clock that was never set
        return None
    if time.tzinfo is None:
        if not (zone := tzfpy.get_tz(longitude, latitude)):
            return None
        time = time.replace(tzinfo=ZoneInfo(zone))
    elevation = astral.sun.elevation(astral.Observer(latitude, longitude), time, with_refraction=False)
    return "day" if elevation > _SUNRISE_DEG else "night" if elevation < _CIVIL_DUSK_DEG else None
