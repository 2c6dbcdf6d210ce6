"""What `vantage render` is asked for. Nothing heavy is imported here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from vantage.errors import InputError

KINDS = ("flights", "climbs")
LIGHTS = ("day", "night", "fog")
NUISANCES = ("altitude", "view", "light")
POSES = 20
_SIDE_PX = (32, 4096)
_MAX_FRAMES = 1_000_000


@dataclass(frozen=True)
class Plan:
    """
    Attributes:
        towns: for training. Validation and testing each get half as many others.
        shots: flights or climbs in each town.
        frames: in each shot.
        fps: frames a second of a flight, and of any video.
        hfov: every shot's horizontal field of view in degrees. By default, each flight has its own.
        altitude: every flight's, in metres.
        tie: in training flights, this nuisance decides what is on the streets.
        passes: with 2, each flight turns round halfway and comes back.
        faulty_logs: the videos' logs drift and lag, as real ones do.
    """

    kind: str = "flights"
    seed: int = 0
    towns: int = 4
    shots: int = 27
    frames: int = 6
    fps: float = 0.25
    lights: Sequence[str] = LIGHTS
    size: tuple[int, int] = (480, 320)
    tie: str | None = None
    video: bool = False
    hfov: float | None = None
    passes: int = 1
    faulty_logs: bool = False
    altitude: float | None = None

    @classmethod
    def with_defaults(cls, **given: Any) -> Self:
        """Fills in what is missing or None to suit the kind, and videos."""
        given = {name: value for name, value in given.items() if value is not None}
        usual: dict[str, Any] = {"towns": 1, "shots": 9, "frames": 90, "fps": 15} if given.get("video") else {}
        if given.get("video") and given.get("passes") == 2:
            usual["frames"] = 360
        if given.get("kind") == "climbs":
            usual |= {"shots": 10, "frames": POSES, "lights": ("day",)}
        return cls(**usual | given)

    def __post_init__(self) -> None:
        for option, least in (("seed", 0), ("towns", 1), ("shots", 1), ("frames", 1), ("fps", 0.01)):
            if not getattr(self, option) >= least:
                raise InputError(f"--{option} must be at least {least}.")
        for option, values, known in (
            ("kind", [self.kind], KINDS),
            ("light", self.lights or [""], LIGHTS),
            ("tie", [self.tie] if self.tie else [], NUISANCES),
        ):
            if set(values) - set(known):
                raise InputError(f"--{option} must be one of: {', '.join(known)}.")
        if not all(_SIDE_PX[0] <= side <= _SIDE_PX[1] for side in self.size):
            raise InputError(f"Each side of --size must be from {_SIDE_PX[0]} to {_SIDE_PX[1]} pixels.")
        if self.hfov is not None and not 10 <= self.hfov <= 100:
            raise InputError("--hfov must be from 10 to 100 degrees.")
        if self.total_frames > _MAX_FRAMES or self.fps > 240:
            raise InputError(f"The limits are {_MAX_FRAMES:,} frames in all, and 240 a second.")
        if self.altitude is not None and not (15 <= self.altitude <= 150 and self.kind == "flights"):
            raise InputError("--altitude is for flights, and must be from 15 to 150 metres.")
        if self.passes not in (1, 2) or (self.passes == 2 and self.kind != "flights"):
            raise InputError("--passes must be 1, or for flights 2.")
        if self.faulty_logs and not self.video:
            raise InputError("--faulty-logs needs --video, which writes the logs.")
        if self.tie and (self.kind != "flights" or (self.tie == "light" and len(set(self.lights)) < 2)):
            raise InputError("--tie needs flights in which that nuisance varies.")

    @property
    def towns_by_split(self) -> dict[str, int]:
        return {"train": self.towns, "val": max(1, self.towns // 2), "test": max(1, self.towns // 2)}

    @property
    def total_frames(self) -> int:
        return sum(self.towns_by_split.values()) * self.shots * self.frames
