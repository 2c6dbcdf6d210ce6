"""Georeferenced rasters, through GDAL."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vantage.errors import InputError

_CACHE_BYTES = 64 * 2**20


@contextmanager
def open_raster(path: Path) -> Iterator[Any]:
    """Only as a GeoTIFF, since other formats can name further files and addresses."""
    import rasterio  # a tenth of a second that most commands can save

    if not path.is_file():
        raise InputError(f"{path} is not a file.")
    try:
        with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES, PROJ_NETWORK="OFF"):
            with warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning):
                raster = rasterio.open(path.absolute(), driver="GTiff")
            with raster:
                yield raster
    except rasterio.errors.RasterioError as error:
        raise InputError(f"{path}: cannot read this GeoTIFF: {error.__cause__ or error}") from None


def is_placed(raster: Any) -> bool:
    """Whether it says where on the earth its pixels are."""
    crs = raster.crs
    return bool(crs and (crs.is_projected or crs.is_geographic) and not raster.transform.is_identity)


def require_terrain(path: Path) -> None:
    with open_raster(path) as raster:
        if not is_placed(raster):
            raise InputError(f"{path} has no coordinate system, so it cannot serve as a terrain model.")
        if raster.count > 2:
            raise InputError(f"{path} has {raster.count} bands, but a terrain model has one, of heights in metres.")


def read_heights(
    path: Path, origin: NDArray[np.float64], low: NDArray[np.float64], high: NDArray[np.float64], cell_m: float
) -> NDArray[np.float64]:
    """Between two corners, in metres east and north of a longitude and latitude. NaN where there are none."""
    from rasterio import Affine
    from rasterio.enums import Resampling
    from rasterio.vrt import WarpedVRT

    width, height = np.ceil((high - low) / cell_m).astype(int).tolist()
    grid = {"transform": Affine(cell_m, 0, low[0], 0, -cell_m, high[1]), "width": width, "height": height}
    crs = f"+proj=aeqd +lon_0={origin[0]} +lat_0={origin[1]} +datum=WGS84"
    with (
        open_raster(path) as raster,
        WarpedVRT(raster, crs=crs, resampling=Resampling.bilinear, dtype="float32", nodata=np.nan, **grid) as warped,
    ):
        unit_m = 0.3048 if (raster.units[0] or "").casefold().endswith(("ft", "foot", "feet")) else 1
        return (warped.read(1).astype(np.float64) * raster.scales[0] + raster.offsets[0]) * unit_m
