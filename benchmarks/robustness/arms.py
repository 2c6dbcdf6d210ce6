"""The recipes that the study compares, and the logs that each is scored with."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Arm:
    """A preset and some config options, in which HOME stands for the fold's folder."""

    name: str
    title: str
    text: str = ""
    preset: str = "fast"


def _augmented(light: float, blur: float, stretch: float, turns: bool) -> str:
    values = {"LIGHT": light, "BLUR": blur, "STRETCH": stretch, "TURNS": turns}
    return " ".join(f"INPUT.AUGMENT.{key} {value}" for key, value in values.items())


BASELINE = Arm("baseline", "`fast-baseline`", preset="fast-baseline")
DEFAULT = Arm("fast", "`fast`")
SCREENED = (
    BASELINE,
    Arm("baseline-2.2", "… zoom ×2.2", "INPUT.OBJECT_CROP.ZOOM 2.2", "fast-baseline"),
    DEFAULT,
    Arm("plain", "… without augmentation", _augmented(0, 0, 1, False)),
    Arm("strong", "… with strong augmentation", _augmented(1, 0.3, 1.25, True)),
    Arm("angle", "… also told the angle", "INPUT.RANGING.TOLD [scale,angle]"),
    Arm("fast-ndft", "`fast-ndft`", preset="fast-ndft"),
)

# What the logged heights are multiplied by. None withholds the logs.
LOGS = {"true": 1.0, "none": None, "low": 0.67, "high": 1.5}
