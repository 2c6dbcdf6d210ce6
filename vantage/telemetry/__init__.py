"""Flight logs and photo tags in; the camera's height, direction and lens, and the light, out.

A position serves to find the sun, and for maps. It is among a sample's conditions only for a caller that asks.
"""

from vantage.telemetry.read import find_logs, read_log
from vantage.telemetry.samples import Heights, Log, Sample

__all__ = ["Heights", "Log", "Sample", "find_logs", "read_log"]
