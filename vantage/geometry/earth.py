"""Metres east and north of an origin, to longitude and latitude on WGS 84, and back."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pyproj import Geod

_EARTH = Geod(ellps="WGS84")


def to_degrees(origin: ArrayLike, metres: ArrayLike) -> NDArray[np.float64]:
    """All are (..., 2). Distances and bearings from the origin are exact, however far."""
    start, offset = np.broadcast_arrays(np.asarray(origin, float), np.asarray(metres, float))
    (east, north), (longitude, latitude) = offset.reshape(-1, 2).T, start.reshape(-1, 2).T
    longitude, latitude, _ = _EARTH.fwd(longitude, latitude, np.degrees(np.arctan2(east, north)), np.hypot(east, north))
    return np.column_stack([longitude, latitude]).reshape(offset.shape)


def to_metres(origin: ArrayLike, degrees: ArrayLike) -> NDArray[np.float64]:
    """The inverse of `to_degrees`."""
    start, end = np.broadcast_arrays(np.asarray(origin, float), np.asarray(degrees, float))
    bearing, _, distance = _EARTH.inv(*start.reshape(-1, 2).T, *end.reshape(-1, 2).T)
    bearing = np.radians(bearing)
    return np.column_stack([distance * np.sin(bearing), distance * np.cos(bearing)]).reshape(end.shape)
