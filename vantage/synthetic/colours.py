"""Colours. Most palettes serve several classes, so that colour does not give a class away."""

from collections.abc import Sequence

import numpy as np

from vantage.synthetic.mesh import Colour


def _palette(text: str) -> list[Colour]:
    return [(red / 255, green / 255, blue / 255) for red, green, blue in map(bytes.fromhex, text.split())]


GREYS = _palette("4a4b50 5a5a5c 6b6d72 7d7b78 8f8f8c 66605a")
STONES = _palette("b5b0a5 a39a88 9a9da3 c2b8a0 d0cdc6")
EARTHS = _palette("9c5a44 86604a a8845c 7a4a3c b0925e")
GREENS = _palette("4f7a3a 3e6438 6c8a3f 56785a 7f8f48")
BRIGHTS = _palette("b8302c 2f56a0 d9b430 2f8a78 d9772b 6f9cc9 7a3f78")
EXTREMES = _palette("e8e8e6 e8e8e6 26272b c4c7cc")
SKINS = _palette("e0b090 b98460 7a5238 4f3626")

ROADS = GREYS * 3 + STONES[:2]
PAVEMENTS = STONES * 2 + GREYS + EARTHS[:3]
GROUNDS = GREENS * 2 + EARTHS[1:]
FOLIAGE = GREENS * 3 + EARTHS + _palette("c47a2c b8a030")
WALLS = STONES * 2 + EARTHS + GREYS[2:] + GREENS[3:] + _palette("8fa8c0 d8c48a")
ROOFS = GREYS + EARTHS + GREENS[:4] + STONES[:3]
FENCES = EARTHS + GREYS + GREENS[:2] + STONES
PAINTS = BRIGHTS + EXTREMES * 2 + GREYS[:4] + GREENS[:2] + STONES[:1] + EARTHS[:1]


def pick(rng: np.random.Generator, palette: Sequence[Colour]) -> Colour:
    """One of the palette's colours, a little lighter, darker or off its hue."""
    red, green, blue = np.multiply(palette[int(rng.integers(len(palette)))], rng.normal(rng.uniform(0.9, 1.1), 0.02, 3))
    return red, green, blue
