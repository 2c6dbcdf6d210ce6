"""Flight logs and photo tags in; the camera's height, direction and lens, and the light, out.

Positions serve only to find the sun. They stay inside the readers, so no output can hold one.
"""

from vantage.telemetry.read import find_logs, read_log
from vantage.telemetry.samples import Heights, Log, Sample

__all__ = ["Heights", "Log", "Sample", "find_logs", "read_log"]
