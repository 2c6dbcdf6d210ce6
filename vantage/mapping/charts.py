"""What one video, a survey's photos or one orthomosaic adds to the map."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import shapely

from vantage.geometry import earth
from vantage.geometry.camera import Floats
from vantage.geometry.corrected import Corrected
from vantage.geometry.poses import HEIGHT
from vantage.mapping.things import Thing

_FURTHEST = 0.2  # the ground counts as covered out to where a ray falls by this for each metre of depth
_MOST_FOOTPRINTS = 2000


@dataclass(frozen=True)
class Chart:
    """Places are longitudes and latitudes.

    Attributes:
        routes: each (N, 2), where the camera went.
        covered: the ground that it saw.
        notes, warnings: what was corrected, and what could not be placed.
        frames: the file and the number of each of `corrected`'s cameras.
    """

    things: Sequence[Thing]
    covered: shapely.Geometry
    routes: Sequence[Floats] = ()
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    corrected: Corrected | None = None
    frames: Sequence[tuple[str, int]] = field(default_factory=tuple)


def chart_of(things: Sequence[Thing], corrected: Corrected, frames: Sequence[tuple[str, int]], name: str) -> Chart:
    poses = corrected.poses
    route = poses.values[np.isfinite(poses.values[:, 0]), :HEIGHT]
    route = shapely.get_coordinates(shapely.linestrings(route).simplify(0.3)) if len(route) > 1 else route
    notes, warnings = (
        [f"{name}: {one}" if name else one for one in own] for own in (corrected.notes, _lacking(corrected, frames))
    )
    covered = shapely.transform(_covered(corrected), lambda metres: earth.to_degrees(poses.origin, metres))
    return Chart(
        things, covered, [earth.to_degrees(poses.origin, route)] * bool(len(route)), notes, warnings, corrected, frames
    )


def _covered(corrected: Corrected) -> shapely.Geometry:
    poses = corrected.poses
    cameras = np.arange(0, len(poses), -(-len(poses) // _MOST_FOOTPRINTS))
    rays = poses.rays(cameras, np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * poses.sizes[cameras, None])
    rays[..., 2] = np.minimum(rays[..., 2], -_FURTHEST)
    corners = (
        poses.values[cameras, None, :HEIGHT] + rays[..., :2] * corrected.surface.depths(poses, cameras, rays)[..., None]
    )
    corners = corners[np.isfinite(corners).all(axis=(1, 2))]
    return shapely.union_all(shapely.convex_hull(shapely.multipoints(corners))).buffer(0).simplify(0.5)


def _lacking(corrected: Corrected, frames: Sequence[tuple[str, int]]) -> list[str]:
    lacking: dict[tuple[str, ...], list[tuple[str, int]]] = {}
    for camera, frame in enumerate(frames):
        lacking.setdefault(tuple(corrected.poses.lacks(camera)), []).append(frame)
    notes, poses, cameras = [], corrected.poses, np.arange(len(frames))
    is_whole, down = np.isfinite(poses.positions).all(axis=1), np.tile([0.0, 0, -1], (len(frames), 1, 1))
    if np.isnan(corrected.surface.heights).all():
        notes.append("The terrain model has no heights for this place, so no object gets one.")
    elif (buried := (is_whole & np.isnan(corrected.surface.depths(poses, cameras, down)[:, 0])).sum()) > len(
        frames
    ) / 2:
        notes.append(
            f"In {buried} of {len(frames)} frames the camera is not above known ground. "
            "Check --ground, or --terrain and --takeoff-elevation."
        )
    for names, own in lacking.items():
        if names:
            lost = "place" if {"position", "yaw_deg"}.issuperset(names) else "place and no size"
            stated = [
                "--set latitude=… --set longitude=…" if name == "position" else f"--set {name}=…" for name in names
            ]
            remedy = f" Supply their log, or state what does not change: {' '.join(stated)}"
            notes.append(
                f"{len(own)} of {len(frames)} frames, from {own[0][0]} frame {own[0][1]}, "
                f"have no {' and no '.join(names)}, so their objects get no {lost}.{remedy}"
            )
    return notes
