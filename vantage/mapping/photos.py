"""A survey's photos, put on the ground together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vantage.geometry import Camera, earth
from vantage.geometry.ground import Ground
from vantage.geometry.matching import Features
from vantage.geometry.survey import correct_photos
from vantage.mapping.charts import Chart, chart_of
from vantage.mapping.sightings import Picture, Sightings
from vantage.mapping.standing import Standing
from vantage.mapping.things import Thing
from vantage.media.images import Pixels


@dataclass(frozen=True)
class Photo:
    """What the map needs of one."""

    name: str
    camera: Camera
    features: Features
    seen: Sightings
    pictures: list[Picture]

    @classmethod
    def of(cls, name: str, camera: Camera, seen: Sightings, image: Pixels) -> Photo:
        can_match = np.isfinite(camera.east_m + camera.height_m + camera.focal_px)
        pictures = [Picture.of(*one, image) for one in zip(seen.corners, seen.qualities.tolist(), strict=True)]
        return cls(name, camera, Features.of(image if can_match else image[:1, :1]), seen, pictures)


def chart_photos(photos: Sequence[Photo], ground: Ground) -> Chart:
    """Each box is a thing of its own, until the map joins them."""
    names = [photo.name for photo in photos]
    corrected = correct_photos([one.camera for one in photos], [one.features for one in photos], names, ground)
    seen = Sightings.joined([replace(one.seen, frames=np.full(len(one.seen), at)) for at, one in enumerate(photos)])
    standing = Standing.of(corrected, seen.frames, seen.corners)
    places, things = earth.to_degrees(corrected.poses.origin, standing.places), []
    for row, picture in enumerate(picture for photo in photos for picture in photo.pictures):
        rows, photo = np.array([row]), int(seen.frames[row])
        thing = Thing.of((names[photo], 0), seen[rows], standing.sizes[rows], places[row], standing.errors[row])
        lacks = () if thing.is_placed else corrected.poses.lacks(photo) or ["ground"]
        things.append(replace(thing, picture=picture, lacks=tuple(lacks), estimated=tuple(corrected.estimated(photo))))
    return chart_of(things, corrected, [(name, 1) for name in names], "")
