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


BASELINE = Arm("baseline")
SCREENED = [
    BASELINE,
    Arm("zoom-1.2", "INPUT.OBJECT_CROP.ZOOM 1.2"),
    Arm("zoom-2.2", "INPUT.OBJECT_CROP.ZOOM 2.2"),
    Arm("stretch", "INPUT.OBJECT_CROP.STRETCH 1.6"),
    Arm("relight", "INPUT.LIGHT_JITTER 3"),
    Arm("ranging", "INPUT.RANGING.ENABLED True"),
]
