"""Pictures and video as tools write them."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from vantage.media.images import IMAGE_SUFFIXES, UNREAD_SUFFIXES, passed_over, read_image
from vantage.media.video import VIDEO_SUFFIXES


def test_unread_pictures_and_videos_are_counted_but_not_their_sidecars():
    Path("card/more").mkdir(parents=True)
    for name in ("a.jpg", "a.SRT", "a.LRF", "a.txt", "a.json", "a.mpg", "._a.dng"):
        Path("card", name).touch()
    assert passed_over(Path("card")) is None
    for name in ("a.DNG", "more/b.dng", "c.HEIC"):
        Path("card", name).touch()
    assert "(2 .dng, 1 .heic)" in passed_over(Path("card"))
    assert not UNREAD_SUFFIXES & (IMAGE_SUFFIXES | VIDEO_SUFFIXES)


@pytest.mark.parametrize("suffix", sorted(IMAGE_SUFFIXES))
def test_a_drawing_can_be_saved_and_read_under_every_suffix(suffix):
    Image.new("RGB", (16, 8), (200, 100, 50)).save(f"a{suffix}", quality=92, compress_level=1)
    assert np.abs(read_image(f"a{suffix}") - np.array([200, 100, 50])).max() <= 2
