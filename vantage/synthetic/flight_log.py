"""The subtitles that a DJI aircraft would have recorded beside a shot."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import numpy as np
import srt
from scipy.ndimage import gaussian_filter1d

from vantage.geometry import earth
from vantage.geometry.camera import Floats
from vantage.geometry.poses import FIELDS, LEAN, YAW
from vantage.synthetic.shots import Shot
from vantage.telemetry.gimbal import wrap
from vantage.telemetry.lens import film_width_mm

ORIGIN = 10.0, 48.0  # the town's longitude and latitude; any place will do at which the clock fits the light
_ELEVATION_M = 600.0
# Root mean squares: 1.5 m of GPS over both axes, half a metre of height, and a degree in each angle.
_FAULTS = np.array([1.5 / 2**0.5, 1.5 / 2**0.5, 0.5, 1, 1, 1])
_DRIFT_S = 4.0  # half of each fault's variance is constant, and half wanders at this pace
_LAGS_S = (0.1, 0.3)


def compose_srt(shot: Shot, fps: float, is_faulty: bool = False) -> str:
    poses = np.array([[getattr(camera, name) for name in FIELDS[:LEAN]] for camera in shot.cameras])
    if is_faulty:
        poses = _with_faults(poses, fps, np.random.default_rng([shot.noise_seed, 1]))
    return str(srt.compose(_cues(shot, poses, fps)))


def _with_faults(poses: Floats, fps: float, rng: np.random.Generator) -> Floats:
    frames, pace = np.arange(len(poses)), _DRIFT_S * fps
    poses[:, YAW] = np.unwrap(poses[:, YAW], period=360)
    lag, lead = rng.uniform(*_LAGS_S) * fps, round(4 * pace) + 1
    late = np.column_stack([np.interp(frames - lag, frames, column) for column in poses.T])
    noise = rng.normal(size=(len(poses) + 2 * lead, len(_FAULTS)))
    drift = gaussian_filter1d(noise, pace, axis=0)[lead:-lead] * max(1, 2 * pace * np.pi**0.5) ** 0.5
    return late + _FAULTS * (rng.normal(size=len(_FAULTS)) + drift) / 2**0.5


def _cues(shot: Shot, poses: Floats, fps: float) -> Iterator[srt.Subtitle]:
    takeoff, period = datetime(2025, 10, 1, 23 if shot.light.name == "night" else 12), timedelta(seconds=1 / fps)
    rows = np.column_stack([earth.to_degrees(ORIGIN, poses[:, :2]), poses[:, 2:]]).tolist()
    for index, (camera, row) in enumerate(zip(shot.cameras, rows, strict=True)):
        start, (longitude, latitude, height, pitch, roll, yaw) = timedelta(seconds=index / fps), row
        focal_mm, height = camera.focal_px / camera.size[0] * film_width_mm(camera.size), round(height, 2)
        text = (
            f'<font size="28">FrameCnt: {index + 1}, DiffTime: {round(1000 / fps)}ms\n'
            f"{(takeoff + start).isoformat(' ', 'milliseconds')}\n"
            f"[focal_len: {focal_mm:.2f}] [latitude: {latitude:.6f}] [longitude: {longitude:.6f}] "
            f"[rel_alt: {height:.3f} abs_alt: {height + _ELEVATION_M:.3f}] "
            f"[gb_yaw: {wrap(yaw):.1f} gb_pitch: {pitch:z.1f} gb_roll: {roll:z.1f}] </font>"
        )
        yield srt.Subtitle(index + 1, start, start + period, text)
