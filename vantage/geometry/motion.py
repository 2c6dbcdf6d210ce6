"""How the ground moves in a video's picture."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from vantage.geometry import earth
from vantage.geometry.camera import Camera, Floats
from vantage.geometry.matching import Features, small_grey, spread_of
from vantage.media.images import Pixels

POINTS = 16  # that a shift keeps
_SIDE_PX = 480
_CORNERS, _LEAST_POINTS = 160, 12
_WINDOW, _LEVELS = (13, 13), 3
_FIT_PX = 0.7
_RENEWAL_PX, _RENEWAL_SHARE = 40, 0.6  # an anchor serves until its points have moved so far, or only so many are left
_LAYER_SHARE = 0.12


@dataclass(frozen=True)
class Shift:
    """
    Attributes:
        frames: how many frames back its anchor is.
        points: (2, K, 2) pixels of the ground, in that frame and in this one.
        step: the (3, 3) homography from the last frame to this one.
    """

    frames: int
    points: Floats
    step: Floats


class GroundMotion:
    """Call it with each frame in turn. Corners are followed from an anchor frame, so errors add up only slowly."""

    def __init__(self) -> None:
        self._grey: Pixels | None = None
        self._camera: Camera | None = None
        self._step, self._whole, self._frames, self._least = np.eye(3), np.eye(3), 0, 0.0

    def __call__(self, image: Pixels, camera: Camera | None = None) -> Shift | None:
        """None where the two pictures share too little. A logged camera helps to tell roofs from the ground."""
        earlier, self._grey = self._grey, (grey := small_grey(image, _SIDE_PX))
        self._camera = camera
        pairs = self._follow(earlier, grey) if earlier is not None and earlier.shape == grey.shape else None
        if pairs is None or (fit := _lowest_layer(pairs, self._ahead())) is None:
            self._anchor(grey)
            self._step = np.eye(3)
            return None
        (whole, fits), scale = fit, np.divide(image.shape[1::-1], grey.shape[::-1])
        self._pairs, self._frames = pairs, self._frames + 1
        self._step, self._whole = whole @ np.linalg.inv(self._whole), whole
        enlarge = np.array([[scale[0], 0, scale[0] / 2], [0, scale[1], scale[1] / 2], [0, 0, 1]])
        points = warp(enlarge, spread_of(pairs[:, fits], POINTS))
        shift = Shift(self._frames, points, enlarge @ self._step @ np.linalg.inv(enlarge))
        if np.median(np.linalg.norm(pairs[1] - pairs[0], axis=1)) > _RENEWAL_PX or pairs.shape[1] < self._least:
            self._anchor(grey)
        return shift

    def _anchor(self, grey: Pixels) -> None:
        """Corners from all over the picture, and faint ones too, since the strongest are in trees and on cars."""
        spacing = math.sqrt(grey.size / _CORNERS) * 0.7
        half = cv2.pyrDown(grey)
        corners = cv2.goodFeaturesToTrack(half, _CORNERS, 0.002, spacing / 2)
        points = np.empty((0, 2)) if corners is None else 2 * corners.reshape(-1, 2).astype(float)
        self._pairs, self._frames, self._whole = np.array([points, points]), 0, np.eye(3)
        self._least, self._anchor_camera = _RENEWAL_SHARE * len(points), self._camera

    def _follow(self, earlier: Pixels, grey: Pixels) -> Floats | None:
        """The anchor's points that can still be found, there and here."""
        if self._pairs.shape[1] < _LEAST_POINTS:
            return None
        pairs = self._flow(earlier, grey, self._step)
        if _support(pairs) < 0.3 * self._pairs.shape[1]:  # the camera has jerked, or the frames are far apart
            ours, theirs = (Features.of(np.dstack([one] * 3)) for one in (earlier, grey))
            if (shared := ours.shared_with(theirs)) is not None and (
                step := cv2.findHomography(*shared)[0]
            ) is not None:
                pairs = max(pairs, self._flow(earlier, grey, step.astype(float)), key=_support)
        return pairs

    def _flow(self, earlier: Pixels, grey: Pixels, guess: Floats) -> Floats:
        """The earlier picture is first moved as expected, since optical flow does not allow for turns."""
        size = grey.shape[::-1]
        moved, start = (
            cv2.warpPerspective(earlier, guess, size, borderMode=cv2.BORDER_REPLICATE),
            warp(guess, self._pairs[1]),
        )
        found, is_found, _ = cv2.calcOpticalFlowPyrLK(
            moved,
            grey,
            start.astype(np.float32),
            None,
            winSize=_WINDOW,
            maxLevel=_LEVELS,
        )
        is_kept = (is_found.ravel() > 0) & ((found > 2) & (found < np.subtract(size, 3))).all(axis=1)
        return np.array([self._pairs[0], found])[:, is_kept]

    def _ahead(self) -> Floats | None:
        """The way that the picture's middle moves because the camera does, apart from any turn."""
        if not (self._camera and self._anchor_camera):
            return None
        way = -self._camera.axes[:2, :2] @ earth.to_metres(self._anchor_camera.origin, self._camera.origin)
        return way if np.linalg.norm(way) > 0.2 else None


def warp(homography: Floats, points: Floats) -> Floats:
    """For (..., 2) points."""
    moved = points @ homography[:, :2].T + homography[:, 2]
    return moved[..., :2] / moved[..., 2:]


def _plane(pairs: Floats, slack: float = _FIT_PX) -> tuple[Floats, np.ndarray] | None:
    if pairs.shape[1] < _LEAST_POINTS:
        return None
    homography, fits = cv2.findHomography(pairs[0], pairs[1], cv2.USAC_DEFAULT, slack, maxIters=300)
    is_sane = homography is not None and fits.sum() >= _LEAST_POINTS and 0.2 < np.linalg.det(homography) < 5
    return (np.asarray(homography, float), fits.ravel() > 0) if is_sane else None


def _support(pairs: Floats) -> int:
    return int(plane[1].sum()) if (plane := _plane(pairs, 3 * _FIT_PX)) else 0


def _lowest_layer(pairs: Floats, ahead: Floats | None) -> tuple[Floats, np.ndarray] | None:
    """The homography of the ground, and which pairs fit it. Most may be on a roof, which passes faster."""
    if not (plane := _plane(pairs)):
        return None
    flow = warp(plane[0], pairs[0]) - pairs[0]
    way = flow.mean(axis=0) if ahead is None else ahead
    beyond = pairs[1] - pairs[0] - flow
    slower = np.flatnonzero(beyond @ way < -_FIT_PX * np.linalg.norm(way))
    lower = _plane(pairs[:, slower])
    if not lower or lower[1].sum() < _LAYER_SHARE * pairs.shape[1]:
        return plane
    return lower[0], np.linalg.norm(warp(lower[0], pairs[0]) - pairs[1], axis=1) < _FIT_PX
