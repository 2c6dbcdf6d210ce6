"""Where a frame's pixels lie: on the ground, and in the views that a model is shown."""

from vantage.geometry.camera import Camera
from vantage.geometry.survey import survey_cameras
from vantage.geometry.views import View

__all__ = ["Camera", "View", "survey_cameras"]
