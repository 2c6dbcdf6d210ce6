"""The map as one page, which loads nothing."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from vantage.geometry import earth
from vantage.geometry.camera import Floats
from vantage.mapping.charts import Chart
from vantage.mapping.things import Thing
from vantage.mapping.zones import WAYS, Zone
from vantage.reports.page import render

_MOST_PICTURES = 20_000


def write_map_page(
    path: Path,
    things: Sequence[Thing],
    properties: Sequence[Mapping[str, Any]],
    charts: Sequence[Chart],
    zones: Sequence[Zone],
    counts: Mapping[str, Any],
    warnings: Sequence[str],
) -> None:
    """`properties` are each thing's, as in the GeoJSON."""
    routes, covered = [route for chart in charts for route in chart.routes], [chart.covered for chart in charts]
    places = np.concatenate(
        [*routes, shapely.get_coordinates(covered), *(one.place[None] for one in things if one.is_placed)]
    )
    origin = places[len(places) // 2] if len(places) else np.zeros(2)

    def local(degrees: Floats) -> list[Any]:
        return earth.to_metres(origin, degrees).round(2).tolist()

    def outlines(shapes: Sequence[shapely.Geometry]) -> list[Any]:
        parts = shapely.get_parts(shapes)
        lines = [*shapely.get_rings(parts), *parts[shapely.get_dimensions(parts) == 1]]
        return [local(shapely.get_coordinates(line)) for line in lines]

    pictured = set(np.argsort([-thing.score for thing in things], kind="stable")[:_MOST_PICTURES].tolist())
    objects = [
        {
            **own,
            "at": local(thing.place) if thing.is_placed else None,
            "path": None if thing.path is None else local(thing.path),
            "jpeg": base64.b64encode(thing.picture.jpeg).decode() if index in pictured else "",
        }
        for index, (thing, own) in enumerate(zip(things, properties, strict=True))
    ]
    scene = {
        "objects": objects,
        "classes": [name for name, _ in counts["total"].most_common()],
        "routes": list(map(local, routes)),
        "covered": [outlines([one]) for one in covered],
        "zones": [{"name": zone.name, "isLine": zone.is_line, "outlines": outlines([zone.shape])} for zone in zones],
    }
    rows = [("In all", counts["total"]), *counts.get("zones", {}).items()]
    rows += [
        (f"{name}, {way.replace('_', ' ')}", own)
        for name, ways in counts.get("lines", {}).items()
        for way, own in (ways or dict.fromkeys(WAYS)).items()
    ]
    notes = [note for chart in charts for note in chart.notes]
    render(path, "vantage.mapping", "map.html", scene=scene, rows=rows, warnings=warnings, notes=notes)
