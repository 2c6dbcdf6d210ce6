"""An orthomosaic: a GeoTIFF of any size, read window by window."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pyproj import Geod, Transformer

from vantage.errors import InputError
from vantage.media.images import Pixels
from vantage.media.rasters import is_placed, open_raster
from vantage.media.stretch import measured_range, stretch

type Window = tuple[int, int, int, int]  # left, top, right, bottom

_OVERVIEW_PX, _SAMPLE_PX = 4096, 1024
_COLOURS = ("red", "green", "blue")


def is_mosaic(path: Path) -> bool:
    if path.suffix.lower() in (".tif", ".tiff"):
        with suppress(InputError), open_raster(path) as raster:  # whatever reads it as an image names the fault
            return is_placed(raster)
    return False


@dataclass(frozen=True)
class Mosaic:
    """
    Attributes:
        affine: (2, 3), from pixels to the coordinates of `crs`.
        bands: those that are shown, from 1.
        span: the values that become black and white, if it is deeper than 8 bits.
    """

    path: Path
    size: tuple[int, int]
    affine: NDArray[np.float64]
    crs: str
    bands: list[int]
    span: tuple[float, float] | None = None

    @classmethod
    def open(cls, path: Path) -> Self:
        with open_raster(path) as raster:
            names = [band.name for band in raster.colorinterp]
            shown = [number for number, name in enumerate(names, 1) if name != "alpha"]
            bands = (
                [names.index(name) + 1 for name in _COLOURS]
                if set(_COLOURS) <= set(names)
                else shown[: 3 if len(shown) > 2 else 1]
            )
            mosaic = cls(
                path,
                (raster.width, raster.height),
                np.reshape(raster.transform[:6], (2, 3)),
                raster.crs.to_wkt(),
                bands,
            )
            if not 1e-4 < mosaic.pixel_m.min() <= mosaic.pixel_m.max() < 1e4:
                raise InputError(f"{path}: its coordinates do not suit its coordinate system. Assign it the right one.")
            if raster.dtypes[0] == "uint8":
                return mosaic
            values, mask = mosaic._values(raster, (0, 0, *mosaic.size), mosaic._fitted(_SAMPLE_PX))
            return replace(mosaic, span=measured_range(values.astype(np.float32), mask)[0])

    def to_earth(self, points: NDArray[np.floating]) -> NDArray[np.float64]:
        """From (N, 2) pixels to longitude and latitude."""
        transformer = Transformer.from_crs(self.crs, "EPSG:4326", always_xy=True)
        return np.column_stack(transformer.transform(*(points @ self.affine[:, :2].T + self.affine[:, 2]).T))

    @cached_property
    def pixel_m(self) -> NDArray[np.float64]:
        """A pixel's width and height on the ground, at the middle. The units of some systems are far from metres."""
        middle, *others = self.to_earth(np.divide(self.size, 2) + np.array([[0, 0], [1, 0], [0, 1]]))
        return np.array([Geod(ellps="WGS84").inv(*middle, *other)[2] for other in others])

    def has_data(self, window: Window) -> bool:
        with open_raster(self.path) as raster:
            return bool(raster.dataset_mask(window=_spans(window)).any())

    def read(self, window: Window, size: tuple[int, int]) -> tuple[Pixels, NDArray[np.bool_]]:
        """RGB at that size, black where there is no data; and where there is."""
        with open_raster(self.path) as raster:
            values, mask = self._values(raster, window, size)
            if self.span:
                return stretch(values, mask, span=self.span), mask
            if raster.colorinterp[0].name == "palette":
                colours = raster.colormap(1)
                values = np.array([colours.get(index, (0, 0, 0))[:3] for index in range(256)], np.uint8)[values[..., 0]]
        values[~mask] = 0
        return values.repeat(3, axis=2) if values.shape[2] == 1 else values, mask

    def overview(self) -> Pixels:
        return self.read((0, 0, *self.size), self._fitted(_OVERVIEW_PX))[0]

    def _fitted(self, side_px: int) -> tuple[int, int]:
        width, height = (max(1, round(side * min(1, side_px / max(self.size)))) for side in self.size)
        return width, height

    def _values(self, raster: Any, window: Window, size: tuple[int, int]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        values = np.empty((size[1], size[0], len(self.bands)), raster.dtypes[0])
        raster.read(self.bands, window=_spans(window), out=values.transpose(2, 0, 1))
        return values, raster.dataset_mask(window=_spans(window), out_shape=size[::-1]) > 0


def _spans(window: Window) -> tuple[tuple[int, int], tuple[int, int]]:
    return (window[1], window[3]), (window[0], window[2])
