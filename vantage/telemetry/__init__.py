"""Flight logs and photo tags in; altitude, pitch and light out.

Positions serve only to find the sun. They stay inside the readers, so no output can hold one.
"""

from vantage.telemetry.read import read_log
from vantage.telemetry.samples import Heights, Log, Sample

__all__ = ["Heights", "Log", "Sample", "read_log"]
