"""Counts inside zones and across lines, which the user draws as GeoJSON."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import shapely
import shapely.geometry

from vantage.data.names import distinct
from vantage.errors import InputError
from vantage.files import read_json
from vantage.geometry import earth
from vantage.geometry.camera import Floats
from vantage.mapping.things import Thing

WAYS = ("left_to_right", "right_to_left")
_NAME_KEYS = ("name", "title", "label", "zone", "id")
_OTHER_FORMATS = (".kml", ".kmz", ".gpx", ".shp", ".gpkg", ".dxf", ".zip")
_DITHER_M = 1.0  # an object has crossed a line once it is this far beyond it


@dataclass(frozen=True)
class Zone:
    """An area or a line, in longitude and latitude."""

    name: str
    shape: shapely.Geometry

    @property
    def is_line(self) -> bool:
        return bool(shapely.get_dimensions(self.shape) == 1)


def read_zones(path: Path) -> list[Zone]:
    if path.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"{path} is not GeoJSON. Export it as that, with QGIS for example.")
    document = read_json(path)
    try:
        features = [(_name(feature), geometry) for feature, geometry in _features(document)]
        shapes = [shapely.geometry.shape(geometry) for _, geometry in features]
        system = pyproj.CRS((document.get("crs") or {}).get("properties", {}).get("name") or "OGC:CRS84")
    except (
        AttributeError,
        IndexError,
        KeyError,
        TypeError,
        ValueError,
        RecursionError,
        shapely.errors.ShapelyError,
    ):
        raise InputError(f"{path} is not GeoJSON of polygons and lines.") from None
    except pyproj.exceptions.CRSError:
        raise InputError(f"{path} names a coordinate system that is not known. Save it in WGS 84.") from None
    if not np.isfinite(shapely.get_coordinates(shapes)).all():
        raise InputError(f"{path}: a coordinate is not a finite number.")
    shapes = list(shapely.make_valid(shapely.force_2d(shapes), method="structure", keep_collapsed=False))
    to_degrees = pyproj.Transformer.from_crs(system, "OGC:CRS84", always_xy=True).transform
    drawn = [
        Zone(name, shapely.transform(shape, to_degrees, interleaved=False))
        for (name, _), shape in zip(features, shapes, strict=True)
        if shapely.get_dimensions(shape) > 0 and not shape.is_empty
    ]
    if not drawn:
        raise InputError(f"{path} holds no polygon and no line.")
    if not all((np.abs(shapely.get_coordinates(zone.shape)) <= (360, 90)).all() for zone in drawn):
        raise InputError(f"{path}: its coordinates are not a longitude and then a latitude. Save it in WGS 84.")
    names = [zone.name or f"{'line' if zone.is_line else 'zone'} {number}" for number, zone in enumerate(drawn, 1)]
    return [Zone(name, zone.shape) for name, zone in zip(distinct(names, names), drawn, strict=True)]


def _features(document: Any, feature: Any = None) -> Iterator[tuple[Any, Any]]:
    match document["type"]:
        case "FeatureCollection":
            yield from (pair for one in document["features"] for pair in _features(one))
        case "Feature":
            yield from _features(document["geometry"], document) if document["geometry"] else ()
        case "GeometryCollection":
            yield from (pair for one in document["geometries"] for pair in _features(one, feature))
        case _:
            yield feature or {}, document


def _name(feature: Any) -> str:
    properties = {key.casefold(): value for key, value in (feature.get("properties") or {}).items()}
    return next((str(properties[key]).strip() for key in _NAME_KEYS if properties.get(key) not in (None, "")), "")


def count_in(zones: Sequence[Zone], things: Sequence[Thing], classes: Sequence[str]) -> dict[str, dict[str, Any]]:
    """By class: the objects that were ever in each zone, and the crossings of each line in each direction."""
    placed = [thing for thing in things if thing.is_placed]
    shapes = [shapely.Point(one.place) if one.path is None else shapely.LineString(one.path) for one in placed]
    tree, counts = shapely.STRtree(shapes), dict[str, dict[str, Any]](zones={}, lines={})
    for zone in zones:
        touching = [placed[index] for index in sorted(tree.query(zone.shape, "intersects"))]
        if not zone.is_line:
            counts["zones"][zone.name] = Counter(classes[thing.label] for thing in touching)
            continue
        counts["lines"][zone.name] = ways = {way: Counter[str]() for way in WAYS}
        for thing in touching:
            for is_leftwards in () if thing.path is None else _crossings(zone.shape, thing.path):
                ways[WAYS[is_leftwards]][classes[thing.label]] += 1
    return counts


def _crossings(line: shapely.Geometry, path: Floats) -> list[bool]:
    """For each, whether it is to the left, looking along the line. To and fro right at the line is no crossing."""
    line, steps = (
        shapely.transform(line, lambda degrees: earth.to_metres(path[0], degrees)),
        earth.to_metres(path[0], path),
    )
    parts = [shapely.get_coordinates(part) for part in shapely.get_parts(line)]
    starts, ends = (np.concatenate([part[side] for part in parts]) for side in (slice(-1), slice(1, None)))
    along, ahead, apart = (ends - starts)[None], np.diff(steps, axis=0)[:, None], starts - steps[:-1, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        on_step, on_line = (_cross(apart, one) / _cross(ahead, along) for one in (along, ahead))
    step, piece = np.nonzero((on_step >= 0) & (on_step < 1) & (on_line >= 0) & (on_line < 1))
    distances, kept = shapely.distance(line, shapely.points(steps)), list[tuple[int, bool]]()
    for at in np.lexsort((on_step[step, piece], step)):
        is_leftwards = bool(_cross(along[0, piece[at]], ahead[step[at], 0]) > 0)
        if (
            kept
            and kept[-1][1] != is_leftwards
            and distances[kept[-1][0] + 1 : step[at] + 1].max(initial=0) < _DITHER_M
        ):
            kept.pop()
        else:
            kept.append((int(step[at]), is_leftwards))
    return [is_leftwards for _, is_leftwards in kept]


def _cross(first: Floats, second: Floats) -> Floats:
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]
