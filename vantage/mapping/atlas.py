"""All of a job's charts as one map, with each object once: the work of `--map`."""

import json
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from vantage.files import open_text, write_text
from vantage.geometry import earth
from vantage.geometry.ground import Ground
from vantage.geometry.poses import FIELDS, HEIGHT
from vantage.mapping.charts import Chart
from vantage.mapping.joining import across_visits
from vantage.mapping.page import write_map_page
from vantage.mapping.photos import Photo, chart_photos
from vantage.mapping.things import Thing, known, merged
from vantage.mapping.zones import Zone, count_in
from vantage.tables import write_rows

logger = logging.getLogger(__name__)

OBJECTS, PAGE, CAMERAS = NAMES = "objects.geojson", "map.html", "cameras.csv"


@dataclass(frozen=True)
class MapOptions:
    ground: Ground = field(default_factory=Ground)
    zones: Sequence[Zone] = ()


class Atlas:
    def __init__(self, options: MapOptions, classes: Sequence[str]) -> None:
        self._options, self._classes = options, classes
        self._parts: list[Chart | Photo] = []

    def add(self, part: Chart | Photo) -> None:
        self._parts.append(part)

    def write(self, folder: Path) -> dict[str, Any]:
        """Returns the counts: `total`, and `zones` and `lines` if the user drew any."""
        zones, classes = self._options.zones, self._classes
        charts = [part for part in self._parts if isinstance(part, Chart)]
        if photos := [part for part in self._parts if isinstance(part, Photo)]:
            charts.append(chart_photos(photos, self._options.ground))
        seen = [thing for chart in charts for thing in chart.things]
        things = [merged([seen[index] for index in group]) for group in across_visits(seen, within_clips=False)]
        covered = [chart.covered for chart in charts]
        unseen = [zone for zone in zones if not shapely.intersects(zone.shape, covered).any()]
        notes, warnings = [note for chart in charts for note in chart.notes], _warnings(things, unseen, charts)
        for level, texts in ((logging.INFO, notes), (logging.WARNING, warnings)):
            for text in texts:
                logger.log(level, text)
        counts: dict[str, Any] = {"total": Counter(classes[thing.label] for thing in things)} | (
            count_in(zones, things, classes) if zones else {}
        )
        for zone in unseen:
            counts["lines" if zone.is_line else "zones"][zone.name] = None
        features = [_feature(id_, thing, classes) for id_, thing in enumerate(things, 1)]
        listed = ",\n".join(json.dumps(feature, allow_nan=False) for feature in features)
        write_text(folder / OBJECTS, f'{{"type": "FeatureCollection", "features": [\n{listed}\n]}}\n')
        _write_cameras(folder / CAMERAS, charts)
        write_map_page(
            folder / PAGE, things, [feature["properties"] for feature in features], charts, zones, counts, warnings
        )
        return counts


def _feature(id_: int, thing: Thing, classes: Sequence[str]) -> dict[str, Any]:
    """A point, or the path of one that moves. Without a place it has no geometry."""
    longitude, latitude = known(thing.place[0], "longitude"), known(thing.place[1], "latitude")
    geometry = {"type": "Point", "coordinates": [longitude, latitude]} if thing.is_placed else None
    if thing.path is not None:
        geometry = {"type": "LineString", "coordinates": thing.path.round(7).tolist()}
    properties = {
        "id": id_,
        "class": classes[thing.label],
        "score": known(thing.score),
        "length_m": known(thing.size_m[0]),
        "width_m": known(thing.size_m[1]),
        "times_seen": thing.times_seen,
        "longitude": longitude,
        "latitude": latitude,
        "error_m": known(thing.error_m),
        "speed_m_s": known(thing.speed_m_s),
        "first_s": known(thing.seen_s[0]),
        "last_s": known(thing.seen_s[1]),
        "seen_in": "; ".join(f"{name} #{track}" if track else name for name, track in thing.sources),
        "estimated": " ".join(thing.estimated) or None,
        "lacks": " ".join(thing.lacks) or None,
    }
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def _warnings(things: Sequence[Thing], unseen: Sequence[Zone], charts: Sequence[Chart]) -> list[str]:
    warnings = [one for chart in charts for one in chart.warnings]
    if count := sum(thing.lacks == ("ground",) for thing in things):
        warnings.append(
            f"{count} objects have no place: they are at the horizon, or the ground is unknown or above the camera."
        )
    if all(chart.covered.is_empty for chart in charts):
        cause = "no frame has a place"
    else:
        cause = "the footage does not cover it. GeoJSON has the longitude first"
    return warnings + [f"'{zone.name}' has no count, since {cause}." for zone in unseen]


def _write_cameras(path: Path, charts: Sequence[Chart]) -> None:
    names = "longitude", "latitude", "altitude_m", *FIELDS[HEIGHT + 1 :]
    with open_text(path) as file:
        write_rows(file, [["file", "frame", *names, "estimated", "lacks"]])
        for corrected, frames in ((chart.corrected, chart.frames) for chart in charts if chart.corrected):
            poses = corrected.poses
            values = np.hstack([earth.to_degrees(poses.origin, poses.values[:, :HEIGHT]), poses.wrapped()[:, HEIGHT:]])
            for camera, (frame, row) in enumerate(zip(frames, values.tolist(), strict=True)):
                numbers = map(known, row, names, strict=True)
                write_rows(
                    file, [[*frame, *numbers, " ".join(corrected.estimated(camera)), " ".join(poses.lacks(camera))]]
                )
