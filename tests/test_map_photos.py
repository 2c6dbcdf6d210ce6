"""Survey photos: their cameras, and their objects counted once."""

import itertools
import math
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageEnhance
from toys import SHARED
from worlds import ORIGIN, SIZE, camera, detector, features, metres, photograph

from vantage.detect.predict import predict
from vantage.footage.arguments import Footage
from vantage.geometry import Camera, earth, survey_cameras
from vantage.geometry.ground import Ground, Surface
from vantage.geometry.poses import Poses
from vantage.geometry.survey import overlapping
from vantage.mapping.atlas import MapOptions

OBJECTS = [(-8.0, 3.0), (2.0, 14.0), (5.0, 14.0), (9.0, 22.0), (25.0, 10.0)]
POINTS = np.array([[0, 0], SIZE, [100, 200]])
TRUE = [camera(0, 12 * turn, 3) for turn in range(3)] + [camera(18, 24 - 12 * turn, 181) for turn in range(3)]


def survey(**stated):
    """The second line's yaw is half a turn off, and every tag a little."""
    rng, paths = np.random.default_rng(1), []
    for number, one in enumerate(TRUE):
        east, north = rng.normal((one.east_m, one.north_m), 0.5)
        tags = {"east_m": east, "north_m": north, "yaw_deg": rng.normal(2, 2)} | stated
        paths.append(photograph(f"in/{number}.jpg", one, OBJECTS, **tags))
    return paths


def errors(cameras):
    pairs = zip(cameras, TRUE, strict=False)
    return np.array([earth.to_metres(ORIGIN, ours.to_earth(POINTS)) - true.to_ground(POINTS) for ours, true in pairs])


def test_a_pixel_goes_to_a_longitude_and_a_latitude():
    conditions = {"altitude_m": 100, "pitch_deg": -45, "yaw_deg": 90, "hfov_deg": 60, "lat": 60.0, "lon": 10.0}
    ahead, sky = Camera.of(conditions, (400, 300)).to_earth([[200, 150], [200, -500]])
    assert ahead == pytest.approx([10 + 100 / 55_800, 60], abs=1e-6) and np.isnan(sky).all()


def test_photos_with_a_reversed_yaw_are_corrected_and_named(caplog):
    cameras = survey_cameras([*survey(), photograph("far.jpg", camera(-80, -80, 33))])
    assert np.abs(errors(cameras)).max() < 1.2 and abs(cameras[4].yaw_deg) > 176
    assert "wrong in 3.jpg" in caplog.text and "confirms the camera of far.jpg" in caplog.text
    assert earth.to_metres(ORIGIN, cameras[6].to_earth([200, 150])) == pytest.approx([-80, -80], abs=0.01)


def test_photos_without_any_angles_get_them_from_each_other():
    assert np.abs(errors(survey_cameras(survey(yaw_deg=math.nan, pitch_deg=math.nan)))).max() < 1.5


@pytest.mark.parametrize("tracker", [None, "ground"])
def test_an_object_in_several_photos_is_one_object(tracker):
    survey()
    outcome = predict(detector(), Footage(["in"], Path("out"), drawn=False), tracker=tracker, mapping=MapOptions())
    assert outcome.objects == {"car": 5} and np.abs(metres(features()) - OBJECTS).max() < 0.8
    assert min(one["properties"]["times_seen"] for one in features()) > 1


def test_the_pairs_to_match_grow_as_the_photos_do_and_leave_none_out():
    def pairs(side):
        cameras = [camera(25 * x, 8 * y) for x in range(side) for y in range(side)]
        return overlapping(Poses.of([*cameras, camera(-500, 0)]), Ground())

    assert set(itertools.chain(*pairs(7))) == set(range(49)) and len(pairs(22)) < 4 * 22**2


def test_a_ray_stops_at_the_first_slope_that_it_meets():
    easts = np.arange(200) + 0.5
    ridge = Surface(np.tile(np.interp(easts, [20, 50, 80], [0, 30, 0]), (20, 1)), np.array([0.0, 10.0]))
    poses, first = Poses.of([camera(0, 0)]).with_values(np.array([[1.0, 0, 40, -20, 0, 90, 0]])), np.zeros(1, np.intp)
    # It falls from 40 m by a quarter for each metre east, and the slope rises by one from 20 m on.
    assert ridge.depths(poses, first, np.array([[[1, 0, -0.25]]])).item() == pytest.approx(59 / 1.25, abs=0.1)


@pytest.mark.skipif(not (SHARED / "survey").is_dir(), reason="needs the real survey photos")
def test_real_photos_agree_on_features_that_the_correction_never_saw():
    paths = sorted((SHARED / "survey").glob("*.JPG"))
    cameras, sifted = (
        survey_cameras(paths),
        [cv2.SIFT.create(2000).detectAndCompute(cv2.imread(p, 0), None) for p in paths],
    )
    gaps = []
    for a, b in itertools.combinations(range(len(paths)), 2):
        nearest = cv2.BFMatcher().knnMatch(sifted[a][1], sifted[b][1], k=2)
        pairs = [
            (sifted[a][0][m.queryIdx].pt, sifted[b][0][m.trainIdx].pt)
            for m, n in nearest
            if m.distance < 0.7 * n.distance
        ]
        if len(pairs) > 15:
            ours, theirs = np.array(pairs).transpose(1, 0, 2)
            gaps.append(
                np.median(
                    np.linalg.norm(earth.to_metres(cameras[a].to_earth(ours), cameras[b].to_earth(theirs)), axis=1)
                )
            )
    assert len(gaps) > 8 and max(gaps) < 1


def test_a_blank_photo_is_turned_round_with_its_line_and_a_faint_one_is_matched(caplog):
    paths = survey(yaw_deg=2)
    for number, contrast in ((1, 0.08), (5, 0)):
        with Image.open(paths[number]) as image:
            faint = ImageEnhance.Contrast(image).enhance(contrast)
            faint.save(paths[number], exif=image.getexif(), xmp=image.info["xmp"], quality=95)
    assert np.abs(errors(survey_cameras(paths))).max() < 2.5
    assert "confirms the camera of 5.jpg," in caplog.text
