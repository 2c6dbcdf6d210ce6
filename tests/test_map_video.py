"""`--map` on video: places, speeds, counts, and what a log lacks."""

import csv
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import rasterio
import supervision as sv
import worlds
from worlds import FPS, camera, detector, features, film, metres

from ndft.cli import main
from vantage.detect.predict import predict
from vantage.detect.tracking import Tracker
from vantage.footage.arguments import Footage
from vantage.geometry.ground import Ground
from vantage.mapping.atlas import MapOptions
from vantage.mapping.zones import read_zones

PARKED = [(-9.0, 4.0), (-6.0, 4.5), (-3.0, 4.0), (5.0, 12.0)]
NORTHWARDS = [camera(0, -10 + 0.8 * frame) for frame in range(36)]


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def terrain(west=-3.705):
    grid = {
        "transform": rasterio.Affine(1e-4, 0, west, 0, -1e-4, 40.405),
        "crs": "EPSG:4326",
        "width": 100,
        "height": 100,
    }
    with rasterio.open("dem.tif", "w", "GTiff", count=1, dtype="float32", **grid) as raster:
        raster.write(np.full((1, 100, 100), 635, np.float32))
    return Path("dem.tif")


def mapped(*videos, name="car", options=None, **footage):
    return predict(
        detector(name), Footage(videos, Path("out"), **{"drawn": False} | footage), mapping=options or MapOptions()
    )


def test_parked_and_moving_objects_get_their_places_sizes_speeds_and_zones():
    video = film("in/a.mp4", NORTHWARDS, lambda time: [*PARKED, (14, -12 + 9 * time)])
    bay = [(-11, 0), (-4.5, 0), (-4.5, 8), (-11, 8), (-11, 0)]
    zones = read_zones(worlds.geojson("zones.geojson", bay=bay, gate=[(10, 3), (20, 3)], side=[(-20, 4), (0, 4)]))
    assert mapped(video, options=MapOptions(zones=zones), drawn=True).objects == {"car": 5}

    still, (moving,) = (
        [one for one in features() if one["geometry"]["type"] == kind] for kind in ("Point", "LineString")
    )
    assert np.abs(metres(still) - PARKED).max() < 0.4
    assert [one["properties"]["speed_m_s"] for one in still] == [0] * 4
    assert moving["properties"]["speed_m_s"] == pytest.approx(9, rel=0.03)
    assert all(one["properties"]["length_m"] == pytest.approx(worlds.SIDE_M, abs=0.3) for one in features())
    counts = json.loads(Path("out/counts.json").read_text())
    assert counts["zones"] == {"bay": {"car": 2}}
    # Looking east along the gate, north is to the left.
    assert counts["lines"] == {
        "gate": {"left_to_right": {}, "right_to_left": {"car": 1}},
        "side": {"left_to_right": {}, "right_to_left": {}},
    }
    own = [row for row in rows("out/tracks.csv") if int(row["id"]) == moving["properties"]["id"]]
    assert np.median([float(row["speed_m_s"]) for row in own]) == pytest.approx(9, rel=0.03)
    assert len(own) == moving["properties"]["times_seen"] and Path("out/a.mp4").exists()


def test_no_position_reaches_any_output_without_a_map_and_an_earlier_map_goes():
    mapped(video := film("in/a.mp4", NORTHWARDS[:12], lambda time: PARKED))
    predict(detector(), Footage([video], Path("out"), drawn=False), tracker="ground")
    texts = {path.name: path.read_text() for path in Path("out").rglob("[!.]*.*")}
    assert "tracks.csv" in texts and not {"map.html", "objects.geojson", "cameras.csv"} & texts.keys()
    assert not re.search(r"latitude|longitude|40\.(39|40)\d\d|3\.(69|70)\d\d", "".join(texts.values()))


def test_a_row_of_parked_objects_keeps_its_ids_when_the_camera_comes_back_with_its_gps_off_by_their_spacing():
    norths = np.interp(range(110), [0, 55, 109], [0, 70, 0])
    cameras = [camera(0, north) for north in norths]
    logged = [replace(one, east_m=3 * frame / 100) for frame, one in enumerate(cameras)]
    video = film("in/a.mp4", cameras, lambda time: PARKED, logged)
    assert predict(detector(), Footage([video], Path("out"), drawn=False), tracker="ground").objects == {"car": 4}
    lefts = [
        sorted((float(r["left"]), r["id"]) for r in rows("out/tracks.csv") if r["frame"] == f) for f in ("2", "109")
    ]
    assert [id_ for _, id_ in lefts[0]] == [id_ for _, id_ in lefts[1]] and len(lefts[0]) == 4


def test_two_videos_of_one_place_count_its_objects_once():
    first = film("in/a.mp4", NORTHWARDS[:20], lambda time: PARKED)
    second = film(
        "in/b.mp4", NORTHWARDS[:20], lambda time: [*PARKED, (15, 0)], [replace(c, east_m=-2.5) for c in NORTHWARDS[:20]]
    )
    assert mapped(first, second).objects == {"car": 5}
    assert sorted(one["properties"]["seen_in"].count("#") for one in features()) == [1, 2, 2, 2, 2]


@pytest.mark.parametrize(("pitch", "yaw"), [(-90, 130), (-55, 20)])
def test_angles_that_the_log_lacks_are_estimated_and_marked(pitch, yaw):
    cameras = [camera(0.3 * frame, -35 + 0.8 * frame, yaw, pitch) for frame in range(50)]
    objects = [cameras[25].to_ground([200, 150]).tolist()]
    mapped(film("in/a.mp4", cameras, lambda time: objects, angles=False))
    middle = rows("out/cameras.csv")[25]
    assert (float(middle["pitch_deg"]), float(middle["yaw_deg"])) == pytest.approx((pitch, yaw), abs=1.5)
    (found,) = features()
    assert middle["estimated"] == found["properties"]["estimated"] == "pitch_deg yaw_deg"
    assert np.linalg.norm(metres([found]) - objects) < 1.5


def test_a_hovering_camera_without_a_yaw_says_so_and_still_gives_sizes(caplog):
    mapped(film("in/a.mp4", [camera(0, 4)] * 12, lambda time: PARKED[:1], angles=False), stated={"pitch_deg": -90})
    ((geometry, properties),) = ((one["geometry"], one["properties"]) for one in features())
    assert (geometry, properties["lacks"], properties["latitude"]) == (None, "yaw_deg", None)
    assert properties["length_m"] == pytest.approx(worlds.SIDE_M, abs=0.3) and "--set yaw_deg=" in caplog.text


def test_a_log_without_positions_says_so_and_still_gives_sizes(caplog):
    zones = read_zones(worlds.geojson("z.json", gate=[(0, 0), (9, 0)]))
    mapped(film("in/a.mp4", NORTHWARDS[:12], lambda time: PARKED[:1], position=False), options=MapOptions(zones=zones))
    assert (
        json.loads(Path("out/counts.json").read_text())["lines"] == {"gate": None}
        and "no frame has a place" in caplog.text
    )
    row = rows("out/tracks.csv")[0]
    assert float(row["width_m"]) == pytest.approx(worlds.SIDE_M, abs=0.3) and row["latitude"] == row["speed_m_s"] == ""
    assert features()[0]["properties"]["lacks"] == "position" and "have no position" in caplog.text


def test_a_late_log_is_brought_back_in_time():
    def swaying(time):
        return camera(0, -10 + 8 * time, 6 * np.sin(3 * time))

    times = np.arange(45) / FPS
    mapped(film("in/a.mp4", list(map(swaying, times)), lambda time: PARKED, list(map(swaying, times - 0.3))))
    assert np.abs(metres(features()) - PARKED).max() < 0.6  # by the log alone, 2.4 m
    assert float(re.search(r"is (\S+) s late", Path("out/map.html").read_text())[1]) == pytest.approx(0.3, abs=0.05)


@pytest.mark.parametrize("how", ["height", "terrain"])
def test_ground_below_the_takeoff_point(how):
    video = film("in/a.mp4", NORTHWARDS[:15], lambda time: PARKED, [replace(c, height_m=25) for c in NORTHWARDS[:15]])
    mapped(video, options=MapOptions(Ground(-15) if how == "height" else Ground(0, terrain(), 650)))
    assert np.abs(metres(features()) - PARKED).max() < 0.4


def test_a_small_car_that_moves_nearly_its_own_length_in_each_frame_is_one_track():
    tracker, image, ids = Tracker(fps=5), worlds.view(camera(0, 0)), []
    for frame in range(12):
        boxes = np.array([[20 + 14 * frame, 100, 36 + 14 * frame, 108], [100, 112, 116, 120]], float)
        tracked = tracker(sv.Detections(boxes, confidence=np.array([0.9, 0.8]), class_id=np.zeros(2, int)), image)
        ids.append(tracked.tracker_id.tolist())
    assert ids == [[]] + [[1, 2]] * 11


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (["--zones", "z.json"], "Add --map"),
        (["--map", "--zones", "missing.json"], "missing.json"),
        (["--map", "--terrain", "in/a.SRT", "--takeoff-elevation", "3"], "cannot read this GeoTIFF"),
    ],
)
def test_a_mistake_in_the_maps_options_stops_the_job_before_it_starts(capsys, more, cause):
    film("in/a.mp4", NORTHWARDS[:2], lambda time: [])
    assert main(["predict", "no-model", "in/a.mp4", "--output", "out", *more]) == 2
    assert cause in capsys.readouterr().err and not Path("out").exists()


@pytest.mark.parametrize("frames", [1, 3])
def test_a_video_without_objects_or_a_log_gives_an_empty_map(frames):
    film("in/a.mp4", NORTHWARDS[:frames], lambda time: [])
    Path("in/a.SRT").unlink()
    assert mapped("in/a.mp4").objects == {} and features() == []


def test_a_missed_object_is_bridged_along_with_the_swaying_ground():
    cameras = [camera(0, 0.5 * frame, 8 * np.sin(frame / 2)) for frame in range(20)]
    mapped(film("in/a.mp4", cameras, lambda time: [] if 0.75 < time < 1.25 else [(15, 5)]))
    table = rows("out/tracks.csv")
    assert [row["score"] == "0" for row in table] == [False] * 8 + [True] * 5 + [False] * 7
    middles = [[float(row[a]) + float(row[b]) / 2 for a, b in (("left", "width"), ("top", "height"))] for row in table]
    assert np.abs(np.subtract(middles, [one.project([15, 5, 0])[0] for one in cameras])).max() < 2.5
    assert features()[0]["properties"]["times_seen"] == 15


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_lists_its_objects_in_a_browser_and_keeps_names_as_text(tmp_path):
    name = "</script><img src=x onerror=document.title='run'>"
    zones = read_zones(worlds.geojson("z.json", **{name: [(0, 0), (9, 0)]}))
    mapped(film("in/a.mp4", NORTHWARDS[:12], lambda time: PARKED[:3]), name=name, options=MapOptions(zones=zones))
    quiet = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags = [
        *quiet.split(),
        "disable-sync",
        "dump-dom",
        f"user-data-dir={tmp_path}/browser",
        *["no-sandbox"] * (not os.geteuid()),
    ]
    command = ["chromium", *(f"--{flag}" for flag in flags), Path("out/map.html").absolute().as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert page.count('<img src="data:image/jpeg') == 3 and "In view: 3" in page
    assert "<title>Objects on the ground</title>" in page and "&lt;/script&gt;" in page and '<img src="x"' not in page


@pytest.mark.parametrize(
    ("west", "takeoff", "cause"), [(-3.705, 0, "not above known ground"), (-3.0, 650, "no heights")]
)
def test_a_terrain_model_that_does_not_suit_the_flight_is_named(caplog, west, takeoff, cause):
    mapped(film("in/a.mp4", NORTHWARDS[:4], lambda time: []), options=MapOptions(Ground(0, terrain(west), takeoff)))
    assert cause in caplog.text
