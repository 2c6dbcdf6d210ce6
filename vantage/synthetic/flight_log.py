"""The subtitles that a DJI aircraft would have recorded beside a shot."""

import math
from collections.abc import Iterator
from datetime import datetime, timedelta

import srt

from vantage.synthetic.shots import Shot
from vantage.telemetry.lens import film_width_mm

_LATITUDE, _LONGITUDE, _ELEVATION_M = 48.0, 10.0, 600.0  # any place will do at which the clock fits the light
_METRES_PER_DEGREE = 111_200


def compose_srt(shot: Shot, fps: float) -> str:
    return str(srt.compose(_cues(shot, fps)))


def _cues(shot: Shot, fps: float) -> Iterator[srt.Subtitle]:
    takeoff, period = datetime(2025, 10, 1, 23 if shot.light.name == "night" else 12), timedelta(seconds=1 / fps)
    for index, (camera, conditions) in enumerate(zip(shot.cameras, shot.conditions, strict=True)):
        start, height = timedelta(seconds=index / fps), conditions["altitude_m"]
        latitude = _LATITUDE + camera.north_m / _METRES_PER_DEGREE
        longitude = _LONGITUDE + camera.east_m / _METRES_PER_DEGREE / math.cos(math.radians(_LATITUDE))
        focal_mm = camera.focal_px / camera.size[0] * film_width_mm(camera.size)
        text = (
            f'<font size="28">FrameCnt: {index + 1}, DiffTime: {round(1000 / fps)}ms\n'
            f"{(takeoff + start).isoformat(' ', 'milliseconds')}\n"
            f"[focal_len: {focal_mm:.2f}] [latitude: {latitude:.6f}] [longitude: {longitude:.6f}] "
            f"[rel_alt: {height:.3f} abs_alt: {height + _ELEVATION_M:.3f}] "
            f"[gb_yaw: {camera.yaw_deg:.1f} gb_pitch: {conditions['pitch_deg']:.1f} gb_roll: 0.0] </font>"
        )
        yield srt.Subtitle(index + 1, start, start + period, text)
