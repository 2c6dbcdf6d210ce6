"""The recipes that the study compares. Each is a preset and some config options."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Arm:
    """With `rescores`, it is the model of the arm of that name, scored with other options."""

    name: str
    title: str
    text: str = ""
    preset: str = "fast-baseline"
    rescores: str = ""

    @property
    def options(self) -> list[str]:
        return self.text.split()


def _gamma(value: float) -> str:
    return " ".join(f"NDFT.GAMMA.{name} {value}" for name in ("altitude", "view", "weather"))


BASELINE = Arm("baseline", "`fast-baseline`")
PLAIN_NDFT = Arm("ndft", "Plain NDFT", "INPUT.RANGING.ENABLED False", "fast-ndft")
DEFAULT = Arm("fast", "`fast`: ranging", preset="fast")
BOTH = Arm("fast-ndft", "`fast-ndft`: both", preset="fast-ndft")
WITHOUT_LOGS = Arm("fast-without-logs", "`fast`, scored without logs", "INPUT.RANGING.ENABLED False", rescores="fast")
CONFIRMED = (BASELINE, PLAIN_NDFT, DEFAULT, BOTH, WITHOUT_LOGS)

# For the warm-up, and for every arm that does not set its own.
SCREENING_START = "INPUT.OBJECT_CROP.ZOOM 1.6 NDFT.HEAD.LEVELS [4,2] NDFT.HEAD.WIDTH 128"
SCREENED = (
    Arm("baseline", "γ = 0, scale jitter ×1.6"),
    Arm("zoom-2.2", "… ×2.2", "INPUT.OBJECT_CROP.ZOOM 2.2"),
    Arm("zoom-3", "… ×3", "INPUT.OBJECT_CROP.ZOOM 3"),
    *(Arm(f"ndft-{gamma}", f"NDFT, `replay`, γ = {gamma}", _gamma(gamma)) for gamma in (0.01, 0.1, 1)),
    Arm("monitor-0.1", "NDFT, `monitor`, γ = 0.1", f"{_gamma(0.1)} NDFT.SCHEDULE monitor"),
    Arm("auxiliary", "Auxiliary loss, γ = 0.1", f"{_gamma(0.1)} NDFT.OBJECTIVE auxiliary NDFT.REPLAY.BETA 0"),
    Arm("reversal", "Gradient reversal, γ = 0.1", f"{_gamma(0.1)} NDFT.OBJECTIVE reversal"),
    Arm("final", "Ranging", "INPUT.RANGING.ENABLED True INPUT.OBJECT_CROP.ZOOM 2.2"),
)
