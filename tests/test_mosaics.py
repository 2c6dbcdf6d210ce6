"""Orthomosaics, window by window."""

import json
from pathlib import Path

import numpy as np
import pyproj
import pytest
import rasterio
import supervision as sv
import worlds
from toys import write
from worlds import ORIGIN, detector, features, metres

from vantage.detect import load_detector, mosaics
from vantage.detect.predict import predict
from vantage.errors import InputError
from vantage.footage.arguments import Footage
from vantage.geometry import earth
from vantage.mapping.atlas import MapOptions
from vantage.mapping.zones import read_zones
from vantage.media.images import read_image

WIDTH, HEIGHT = 1100, 600
OBJECTS = [(east, -8.0 - east / 3) for east in np.arange(6.0, 100, 3.7).tolist()]


@pytest.fixture(autouse=True)
def _small_windows(monkeypatch):
    monkeypatch.setattr(mosaics, "_WINDOW_PX", 500)


def mosaic(crs, pixel, dtype="uint8", hidden=lambda east: east > 1e9):
    """Its top left corner is at the origin."""
    to_own = pyproj.Transformer.from_crs("EPSG:4326", crs, always_xy=True)
    left, top = to_own.transform(*ORIGIN)
    x, y = np.meshgrid(left + pixel * (np.arange(WIDTH) + 0.5), top - pixel * (np.arange(HEIGHT) + 0.5))
    corners = earth.to_metres(
        ORIGIN,
        np.column_stack(to_own.transform(x[[0, 0, -1], [0, -1, 0]], y[[0, 0, -1], [0, -1, 0]], direction="INVERSE")),
    )
    across, down = np.meshgrid(np.linspace(0, 1, WIDTH), np.linspace(0, 1, HEIGHT))
    east, north = (first + across * (second - first) + down * (third - first) for first, second, third in corners.T)
    image = np.full((3, HEIGHT, WIDTH), 90, dtype)
    for place in OBJECTS:
        image[:, np.maximum(abs(east - place[0]), abs(north - place[1])) < worlds.SIDE_M / 2] = [[250], [10], [10]]
    Path("in").mkdir()
    grid = {"transform": rasterio.Affine(pixel, 0, left, 0, -pixel, top), "crs": crs, "width": WIDTH, "height": HEIGHT}
    with rasterio.open("in/site.tif", "w", "GTiff", count=3, dtype=dtype, tiled=True, **grid) as raster:
        raster.write(image * (1 if dtype == "uint8" else 100))
        raster.write_mask(~hidden(east))


@pytest.mark.parametrize(
    ("crs", "pixel", "dtype"),
    [("EPSG:32630", 0.1, "uint8"), ("EPSG:3857", 0.13, "uint16"), ("EPSG:4326", 1.2e-6, "float32")],
)
def test_each_object_is_found_once_across_the_seams_in_any_coordinate_system(crs, pixel, dtype):
    mosaic(crs, pixel, dtype)
    predict(detector(), Footage(["in"], Path("out"), drawn=False), mapping=MapOptions())
    assert np.abs(metres(features()) - OBJECTS).max() < 0.15
    sizes = [[one["properties"][side] for side in ("length_m", "width_m")] for one in features()]
    assert np.abs(np.subtract(sizes, worlds.SIDE_M)).max() < 0.2


def test_no_data_is_not_run_and_the_drawing_and_results_hold_no_position():
    def counting(image):
        shapes.append(image.shape)
        return worlds.red_squares(image)

    shapes = []
    mosaic("EPSG:32630", 0.1, hidden=lambda east: east > 26.3)
    outcome = predict(load_detector(counting, classes=["car"], scale=1), Footage(["in"], Path("out")))
    assert outcome.objects == {"car": 6} and len(shapes) == 2 and max(map(max, shapes)) <= 500
    assert read_image("out/site.tif").shape == (HEIGHT, WIDTH, 3) and b"UTM" not in Path("out/site.tif").read_bytes()
    boxes = sv.xywh_to_xyxy(np.array([entry["bbox"] for entry in json.loads(Path("out/detections.json").read_text())]))
    assert (read_image("in/site.tif")[(boxes[:, 1] + 9).astype(int), (boxes[:, 0] + 9).astype(int), 0] == 250).all()


def test_zones_in_another_coordinate_system_are_the_same_zones():
    plain = json.loads(worlds.geojson("a.geojson", yard=[(0, 0), (9, 0), (9, 9), (0, 0)]).read_text())
    ring = plain["features"][0]["geometry"]["coordinates"][0]
    ring[:] = [[*pyproj.Transformer.from_crs(4326, 32630, always_xy=True).transform(*point), 12.0] for point in ring]
    write(Path("bare.geojson"), json.dumps(plain))
    write(
        Path("b.geojson"),
        json.dumps(plain | {"crs": {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32630"}}}),
    )
    (first,), (second,) = (read_zones(Path(name)) for name in ("a.geojson", "b.geojson"))
    assert first.name == second.name == "yard" and first.shape.hausdorff_distance(second.shape) < 1e-8
    with pytest.raises(InputError, match="Save it in WGS 84"):
        read_zones(Path("bare.geojson"))


@pytest.mark.parametrize(
    "text",
    [
        "[]",
        "{}",
        '{"type": "FeatureCollection", "features": []}',
        '{"type": "LineString", "coordinates": [[1, 2], [Infinity, 3]]}',
        '{"type": "Point", "coordinates": [1, 2]}',
        '{"type": "Polygon", "coordinates": 3}',
    ],
)
def test_a_file_without_zones_is_refused(text):
    write(Path("z.geojson"), text)
    with pytest.raises(InputError, match=r"z\.geojson"):
        read_zones(Path("z.geojson"))
