"""The recipes that the study compares. Each is `fast-baseline` and some config options."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Arm:
    """With `rescores`, it is that arm's model, scored with other options."""

    name: str
    text: str = ""
    rescores: str = ""

    @property
    def options(self) -> list[str]:
        return self.text.split()


def gamma(value: float) -> str:
    return " ".join(f"NDFT.GAMMA.{name} {value}" for name in ("altitude", "view", "weather"))


SLANT = "INPUT.RANGING.ENABLED True INPUT.RANGING.POWERS [1,1] INPUT.RANGING.MAX_ZOOM 2.5 INPUT.OBJECT_CROP.ZOOM 1.3"
MIXED = f"{SLANT} INPUT.RANGING.POWERS [-1,1] INPUT.OBJECT_CROP.ZOOM 2.2 INPUT.RANGING.ZOOM 1.25 INPUT.RANGING.DROPOUT 0.2"
BASELINE = Arm("baseline")
SCREENED = [
    BASELINE,
    Arm("zoom-1.2", "INPUT.OBJECT_CROP.ZOOM 1.2"),
    Arm("zoom-2.2", "INPUT.OBJECT_CROP.ZOOM 2.2"),
    Arm("stretch", "INPUT.OBJECT_CROP.STRETCH 1.6"),
    Arm("relight", "INPUT.LIGHT_JITTER 3"),
    Arm("ranging", "INPUT.RANGING.ENABLED True"),
    Arm("ranging-off", "INPUT.RANGING.ENABLED False", "ranging"),
    Arm("ranging-power-1", "INPUT.RANGING.ENABLED True INPUT.RANGING.POWERS [1,1] INPUT.OBJECT_CROP.ZOOM 1.25"),
    Arm("ranging-farther", "INPUT.RANGING.ENABLED True INPUT.OBJECT_CROP.ZOOM 1.3 INPUT.OBJECT_CROP.FARTHER 2.2"),
    Arm("ranging-narrow", "INPUT.RANGING.ENABLED True INPUT.OBJECT_CROP.ZOOM 1.3"),
    Arm("ranging-scored-at-1", "INPUT.RANGING.POWERS [1,1] INPUT.RANGING.MAX_ZOOM 2.5", "ranging"),
    Arm("scale-1.4", "INPUT.SCALE 1.4"),
    Arm("slant-farther", f"{SLANT} INPUT.OBJECT_CROP.FARTHER 2.5"),
    Arm("slant", SLANT),
    Arm("zoom-3", "INPUT.OBJECT_CROP.ZOOM 3"),
    Arm("worst", "INPUT.OBJECT_CROP.SHARES {'pitch_deg':{'-30':3,'-40':2},'altitude_m':{'80':2,'90':3}}"),
    Arm("mixed", MIXED),
    Arm("mixed-farther", f"{MIXED} INPUT.OBJECT_CROP.FARTHER 2.5"),
    Arm("larger", "INPUT.SCALE 1.4", "baseline"),
    Arm("ndft-0.01", gamma(0.01)),
    Arm("ndft-0.1", gamma(0.1)),
    Arm("ndft-1", gamma(1)),
    Arm("monitor-0.1", f"{gamma(0.1)} NDFT.SCHEDULE monitor"),
    Arm("auxiliary", f"{gamma(0.1)} NDFT.OBJECTIVE auxiliary NDFT.REPLAY.BETA 0"),
    Arm("reversal", f"{gamma(0.1)} NDFT.OBJECTIVE reversal"),
    Arm("on-objects", f"{gamma(0.1)} NDFT.HEAD.ON objects"),
    Arm("by-class", f"{gamma(0.1)} NDFT.HEAD.ON classes"),
]
