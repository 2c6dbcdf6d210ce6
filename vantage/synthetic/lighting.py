"""Day, night and fog, and the picture that they make of a view."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from vantage.synthetic import textures
from vantage.synthetic.labels import Label
from vantage.synthetic.mesh import Colour
from vantage.synthetic.textures import Floats
from vantage.synthetic.town import Town
from vantage.synthetic.visibility import Sight, dot, sunlit

_GLASS_TINT = (0.85, 0.97, 1.1)
_LAMP_TINT = (1.0, 0.8, 0.5)
_LENS_BLUR_PX = 0.55
_NOISE_SAMPLES = 1 << 20


@dataclass(frozen=True)
class Light:
    """
    Attributes:
        sun: a unit vector towards it.
        direct, ambient: the sun's colour and the sky's, as they fall on a surface.
        horizon: also the colour of the haze.
        haze_m: the distance over which contrast falls to 1/e.
        noise: the sensor's, in grey levels.
    """

    name: str
    sun: Floats
    direct: Colour
    ambient: Colour
    horizon: Colour
    zenith: Colour
    haze_m: float
    noise: float

    @classmethod
    def random(cls, name: str, rng: np.random.Generator) -> Self:
        """`day`, `night` or `fog`."""
        azimuth, elevation = rng.uniform(0, 2 * math.pi), math.radians(rng.uniform(32, 68))
        sun = np.array([math.cos(azimuth), math.sin(azimuth), math.tan(elevation)], np.float32) * math.cos(elevation)
        exposure, warmth = rng.uniform(0.85, 1.12), rng.uniform(-0.03, 0.07)

        def tinted(red: float, green: float, blue: float) -> Colour:
            return red * exposure * (1 + warmth), green * exposure, blue * exposure * (1 - warmth)

        if name == "day":
            sky = tinted(0.76, 0.83, 0.9), tinted(0.3, 0.5, 0.85)
            return cls(name, sun, tinted(0.6, 0.56, 0.48), tinted(0.6, 0.63, 0.7), *sky, 1100, 2.5)
        if name == "fog":
            mist = tinted(0.73, 0.75, 0.77)
            return cls(name, sun, (0, 0, 0), tinted(0.88, 0.9, 0.92), mist, mist, rng.uniform(60, 110), 3)
        sky = tinted(0.07, 0.075, 0.11), tinted(0.015, 0.02, 0.06)
        return cls(name, sun, (0, 0, 0), tinted(0.2, 0.23, 0.32), *sky, 500, rng.uniform(7, 12))


def shade(town: Town, view: Sight, light: Light, rng: np.random.Generator) -> NDArray[np.uint8]:
    """(H, W, 3) RGB."""
    hits, shape, is_night = view.hits, view.camera.size[::-1], light.name == "night"
    slant = np.sqrt(abs(dot(hits.normal, view.rays)) + 1e-4)
    footprint = hits.depth * hits.looks[4] / (slant * view.camera.focal_px)
    paint, grey, glow = textures.sample(*(field.reshape(shape) for field in (hits.looks[3], *hits.uv, footprint)))
    x, y, z = view.points.reshape(3, *shape)
    on_map = town.on_map(x), town.on_map(y), cv2.INTER_LINEAR
    wear = cv2.remap(town.wear, *on_map, borderValue=128)

    facing = dot(hits.normal, light.sun).reshape(shape)
    # Contact shadows fade with height, and walls get less of the sky than roofs do.
    weathered = 1 + (wear * np.float32(1 / 128) - 1) * (1 - z / 3).clip(0, 1)
    skylight = (0.86 + 0.1 * hits.normal[2].reshape(shape) + 0.08 * facing) * weathered
    if is_night:
        lamps = cv2.remap(_with_headlights(town, view), *on_map)
        direct, strength = _LAMP_TINT, lamps * ((8 - z) / (6 * 128)).clip(0, 1 / 128)
    else:
        direct, strength = light.direct, facing.clip(0) * (sunlit(town, view, light.sun) if any(light.direct) else 0)
    clear = np.exp(hits.depth.reshape(shape) * np.float32(-1 / light.haze_m))
    skylight, strength, hazy = skylight * clear, strength * clear, 1 - clear

    planes = []
    glow = glow * clear
    halo = _halo(glow) if is_night else 0
    for channel, tint in enumerate(hits.looks[:3].reshape(3, *shape)):
        albedo = tint * paint + grey * _GLASS_TINT[channel]
        plane = (
            albedo * (skylight * light.ambient[channel] + strength * direct[channel]) + hazy * light.horizon[channel]
        )
        if is_night:
            plane += glow * tint * paint * 1.3 + (glow * (1 - paint).clip(0) * 0.7 + halo) * _LAMP_TINT[channel]
        planes.append(plane)
    image = cv2.merge(planes).astype(np.float32, copy=False)
    if len(sky := np.flatnonzero(hits.labels == Label.SKY)):
        image.reshape(-1, 3)[sky] = _sky(view.rays.take(sky, axis=1), light).T
    return _expose(image, light, rng)


def _with_headlights(town: Town, view: Sight) -> NDArray[np.uint8]:
    beams, driving = np.zeros_like(town.lamplight), view.actors[view.actors.driving]
    ahead = town.on_map(driving.positions + 7 * driving.rotations()[:, 0])[:, :2]
    for centre, heading in zip(ahead.tolist(), np.degrees(driving.headings).tolist(), strict=True):
        cv2.ellipse(beams, (centre, (20, 7), heading), 60, cv2.FILLED, cv2.LINE_AA)
    return np.asarray(cv2.add(town.lamplight, cv2.blur(beams, (5, 5))), np.uint8)


def _halo(glow: Floats) -> Floats:
    small = cv2.resize(glow, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.resize(0.45 * cv2.GaussianBlur(small, (0, 0), 1.5), glow.shape[::-1]), np.float32)


def _sky(rays: Floats, light: Light) -> Floats:
    rise = (rays[2] / np.sqrt(dot(rays, rays))).clip(0)
    horizon, zenith = np.array([light.horizon, light.zenith], np.float32)[..., None]
    colour = horizon + (zenith - horizon) * np.sqrt(1.6 * rise).clip(max=1)
    if light.name != "day":
        return colour
    x, y = (rays[:2] / (abs(rays[2]) + 0.15) * 70 + 400 * light.sun[:2, None]).astype(np.intp) % len(_clouds())
    return colour + (0.94 - colour) * _clouds()[y, x] * (8 * rise).clip(max=1)


@cache
def _clouds() -> Floats:
    return (0.55 * textures.noise(np.random.default_rng(0), 12, 256, 512)).clip(0, 1)


@cache
def _sensor_noise(count: int) -> Floats:
    """Each frame takes a stretch of this, which is quicker than drawing its own."""
    return np.random.default_rng(0).standard_normal(count + _NOISE_SAMPLES, np.float32)


def _expose(image: Floats, light: Light, rng: np.random.Generator) -> NDArray[np.uint8]:
    start = rng.integers(_NOISE_SAMPLES)
    noise = _sensor_noise(image.size)[start : start + image.size].reshape(image.shape)
    exposed = cv2.addWeighted(image, 255, noise, light.noise, 0, dtype=cv2.CV_8U)
    return np.asarray(cv2.GaussianBlur(exposed, (3, 3), _LENS_BLUR_PX), np.uint8)
