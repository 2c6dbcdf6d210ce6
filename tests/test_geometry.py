"""The camera, and the views that are cut from a frame. tests/test_render.py holds the camera against ray casting."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vantage.geometry import Camera
from vantage.geometry.samples import spread
from vantage.geometry.views import tiled_views


def test_the_camera_is_a_pinhole():
    camera = Camera((200, 100), 90, 10, -45, yaw_deg=90, east_m=0, north_m=0)
    places, depths = camera.project([[10, 0, 0], [10, -math.sqrt(50), 0], [30, 0, 0]])
    assert places == pytest.approx(np.array([[100, 50], [150, 50], [100, 0]]))
    assert depths[0] == pytest.approx(math.sqrt(200))
    assert camera.to_ground(places) == pytest.approx(np.array([[10, 0], [10, -math.sqrt(50)], [30, 0]]), abs=1e-9)
    assert camera.metres_per_pixel([100, 50]) == pytest.approx(math.sqrt(200) / 100)


def test_with_its_right_side_down_a_level_camera_sees_ground_on_the_right():
    camera = Camera((200, 100), 90, 10, 0, roll_deg=30)
    assert camera.depth([[0, 50], [200, 50]]).tolist() == [math.inf, pytest.approx(20)]


def test_a_camera_answers_what_its_known_values_allow():
    camera = Camera.of({"altitude_m": 50, "pitch_deg": -30, "light": "day"}, (200, 100))
    assert camera.depth([100, 50]) == pytest.approx(100)
    assert np.isnan([camera.depth([100, 0]), camera.metres_per_pixel([100, 50]), *camera.to_ground([100, 50])]).all()


@given(
    st.tuples(st.integers(1, 3000), st.integers(1, 2000)),
    st.floats(0.05, 3),
    st.sampled_from([(64, 64), (512, 512), (640, 384), (959, 959)]),
    st.integers(12, 190),
)
def test_views_are_of_one_size_and_their_cores_hold_each_pixel_once(size, scale, most, overlap):
    size = size if most[0] > 64 else (size[0] % 300 + 1, size[1] % 200 + 1)
    views, cover = tiled_views(size, scale, most, overlap), np.zeros(size[::-1], np.uint8)
    for view in views:
        cover[view.core[1] : view.core[3], view.core[0] : view.core[2]] += 1
        margins = np.subtract(view.core, view.region) * (1, 1, -1, -1) * scale
        is_inner = np.not_equal(view.region, (0, 0, *size))
        assert (margins >= np.where(is_inner, min(overlap, min(most) / 2) / 2 - 2 * max(scale, 1), 0)).all()
        assert view.to_frame(view.from_frame(view.core)) == pytest.approx(view.core)
    assert (cover == 1).all()
    (only,) = {view.size for view in views}
    assert only[0] <= most[0] and only[1] <= most[1]


def test_any_beginning_of_a_spread_covers_the_whole():
    assert list(spread(range(80)))[:7] == [40, 20, 60, 10, 50, 30, 70]
    assert all(sorted(spread(range(count))) == list(range(count)) for count in range(1, 40))
