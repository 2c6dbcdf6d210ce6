"""A flat, textured world with coloured squares on it, as any camera would see it; and a detector of those squares."""

import functools
import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import supervision as sv
from PIL import ExifTags, Image
from toys import make_video, write

from vantage.detect import load_detector
from vantage.geometry import Camera, earth
from vantage.telemetry.lens import film_width_mm

ORIGIN = (-3.7, 40.4)
SIZE, HFOV, FPS = (400, 300), 60.0, 10
SIDE_M = 2.0
_PX_PER_M, _REACH_M = 8, 130


@functools.cache
def _texture():
    rng, side = np.random.default_rng(0), 2 * _REACH_M * _PX_PER_M
    layers = (cv2.resize(rng.random((side // cell, side // cell), np.float32), (side, side)) for cell in (3, 8, 24))
    return np.dstack([(sum(layers) * 95 - 50).clip(0, 190).astype(np.uint8)] * 3)


def camera(east, north, yaw=0.0, pitch=-90.0, height=40.0):
    return Camera(SIZE, HFOV, height, pitch, 0.0, yaw, east, north, origin=ORIGIN)


def view(camera, objects=()):
    """`objects` are the metres east and north of red squares."""
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * camera.size
    on_texture = (camera.to_ground(corners) * (1, -1) + _REACH_M) * _PX_PER_M
    homography = cv2.getPerspectiveTransform(np.float32(on_texture - 0.5), np.float32(corners - 0.5))
    image = cv2.warpPerspective(_texture(), homography, camera.size)
    for place in objects:
        square = np.add(place, np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * SIDE_M / 2)
        pixels, depths = camera.project(np.column_stack([square, np.zeros(4)]))
        if (depths > 1).all():
            cv2.fillConvexPoly(image, np.int32((pixels - 0.5) * 16), (255, 20, 20), shift=4)
    return image


def red_squares(image):
    is_red = image[..., 0].astype(int) - image[..., 1] > 110
    stats = cv2.connectedComponentsWithStats(is_red.astype(np.uint8))[2][1:]
    boxes = sv.xywh_to_xyxy(stats[stats[:, 4] > 8, :4].astype(float))
    return sv.Detections(boxes, confidence=np.full(len(boxes), 0.9), class_id=np.zeros(len(boxes), int))


def detector(name="car"):
    return load_detector(red_squares, classes=[name], scale=1)


def film(path, cameras, objects_at, logged=None, angles=True, position=True):
    """A video with its SRT. `logged` are the cameras that the log states, if not the true ones."""
    cues = []
    for index, one in enumerate(logged or cameras):
        longitude, latitude = earth.to_degrees(ORIGIN, one.position[:2])
        start, end = (f"00:00:{frame / FPS:06.3f}".replace(".", ",") for frame in (index, index + 1))
        text = f"FrameCnt: {index + 1} [focal_len: {one.focal_px / SIZE[0] * film_width_mm(SIZE):.2f}] "
        text += (
            f"[latitude: {latitude:.6f}] [longitude: {longitude:.6f}] " * position + f"[rel_alt: {one.height_m:.2f}] "
        )
        text += f"[gb_yaw: {one.yaw_deg:.1f} gb_pitch: {one.pitch_deg:.1f} gb_roll: 0.0]" * angles
        cues.append(f"{index + 1}\n{start} --> {end}\n{text}\n")
    write(Path(path).with_suffix(".SRT"), "\n".join(cues))
    return make_video(path, (view(one, objects_at(index / FPS)) for index, one in enumerate(cameras)), FPS)


def photograph(path, camera, objects=(), **stated):
    """With DJI's tags, which say `stated` in place of the truth."""
    tagged, exif = replace(camera, **stated), Image.Exif()
    longitude, latitude = earth.to_degrees(ORIGIN, tagged.position[:2])
    values = {
        "RelativeAltitude": tagged.height_m,
        "GimbalPitchDegree": tagged.pitch_deg,
        "GimbalYawDegree": tagged.yaw_deg,
    }
    values |= {"GpsLatitude": latitude, "GpsLongitude": longitude, "CalibratedFocalLength": tagged.focal_px}
    exif.get_ifd(ExifTags.IFD.Exif).update(
        {ExifTags.Base.ExifImageWidth: SIZE[0], ExifTags.Base.ExifImageHeight: SIZE[1]}
    )
    xmp = " ".join(f'drone-dji:{name}="{value:+.8f}"' for name, value in values.items() if np.isfinite(value))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(view(camera, objects)).save(path, exif=exif, xmp=f"<rdf:Description {xmp}/>".encode(), quality=92)
    return Path(path)


def features(folder="out"):
    return json.loads(Path(folder, "objects.geojson").read_text())["features"]


def metres(found):
    """Features' places, from west to east."""
    places = earth.to_metres(ORIGIN, [[one["properties"][name] for name in ("longitude", "latitude")] for one in found])
    return places[np.argsort(places[:, 0])]


def geojson(path, **shapes):
    """Each is in metres: a line, or a ring that ends where it began."""
    listed = []
    for name, points in shapes.items():
        degrees = earth.to_degrees(ORIGIN, points).tolist()
        kind, coordinates = ("Polygon", [degrees]) if points[0] == points[-1] else ("LineString", degrees)
        listed.append(
            {"type": "Feature", "properties": {"Name": name}, "geometry": {"type": kind, "coordinates": coordinates}}
        )
    write(Path(path), json.dumps({"type": "FeatureCollection", "features": listed}))
    return Path(path)
