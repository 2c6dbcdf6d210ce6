"""The study's data: for each shift and fold, a dataset that lacks a condition in training."""

from dataclasses import dataclass
from pathlib import Path

from vantage.data.dataset import Record
from vantage.data.folder import all_frames, open_dataset
from vantage.data.split_lists import list_outputs, write_lists
from vantage.synthetic.datasets import render_dataset
from vantage.synthetic.plan import Plan
from vantage.telemetry.conditions import Conditions

FOLDS = 3
SCREENING_FOLD = 2
# The rare classes would decide most differences, so each dataset's vehicles are one class.
REAL_CLASSES = "{Person: [Person], Vehicle: [Car, OtherVehicle], Bicycle: [Bicycle]}"
TOWN_CLASSES = "{Person: [person], Vehicle: [car, van, truck, bus]}"
TOWN = Plan(seed=7, towns=4, frames=3, hfov=44)


@dataclass(frozen=True)
class Shift:
    name: str
    is_real: bool
    column: str
    most: float | None = None

    def is_seen(self, frame: Conditions) -> bool:
        """Training has the values up to `most`, or else all but night."""
        return bool(frame[self.column] != "night" if self.most is None else frame[self.column] <= self.most)


SHIFTS = {
    shift.name: shift
    for shift in (
        Shift("altitude", True, "altitude_m", 90),
        Shift("view", True, "pitch_deg", -60),
        Shift("light", False, "light"),
    )
}


@dataclass(frozen=True)
class Fold:
    """
    Attributes:
        shift: None for all conditions of the real or the rendered data.
        screening: scored on the frames that ideas may be chosen on.
    """

    shift: Shift | None
    is_real: bool
    number: int
    screening: bool = False

    @property
    def name(self) -> str:
        return f"{self.shift.name if self.shift else 'all-real' if self.is_real else 'all-rendered'}-{self.number}"

    @property
    def classes(self) -> str:
        return REAL_CLASSES if self.is_real else TOWN_CLASSES

    @property
    def town(self) -> Plan:
        return TOWN

    def write(self, folder: Path, hit_uav: Path, town: Path, stride: int) -> None:
        """List the frames of `train` and `test` in `folder`."""
        town = town.with_name(f"{town.name}-{self.town.tie}") if self.town.tie else town
        if not self.is_real and not (town / "conditions.csv").exists():
            render_dataset(town, self.town)
        dataset = open_dataset(hit_uav if self.is_real else town, use_lists=False)
        frames = all_frames(dataset)
        if self.is_real:
            train, test = self.by_date(frames, stride)
        else:
            train, test = dataset.records("train"), dataset.records("val" if self.screening else "test")
        seen, unseen = ([one for one in train if self.is_seen(one) == wanted] for wanted in (True, False))
        with list_outputs(folder) as outputs:
            write_lists(
                outputs, dataset.root, {"train": self.trained_on(seen, unseen, folder), "test": test}, "", len(frames)
            )

    def is_seen(self, record: Record) -> bool:
        return not self.shift or self.shift.is_seen(record["conditions"])

    def trained_on(self, seen: list[Record], unseen: list[Record], folder: Path) -> list[Record]:
        return seen

    def by_date(self, frames: list[Record], stride: int) -> tuple[list[Record], list[Record]]:
        """Dates are dealt to the folds in order. Neighbouring frames are nearly alike, so every n-th is scored."""
        dates = sorted({record["group"] for record in frames})[self.number :: FOLDS]
        frames = sorted(frames, key=lambda record: (record["group"], Path(record["file_name"]).name))
        test = [record for record in frames if record["group"] in dates]
        return [record for record in frames if record["group"] not in dates], test[
            stride // 2 * self.screening :: stride
        ]


def folds_of(shift: Shift, all_conditions: bool = False) -> list[Fold]:
    """For the confirmation. Rendered towns cost nothing, so their one fold's test towns are simply others."""
    return [
        Fold(None if all_conditions else shift, shift.is_real, number)
        for number in range(FOLDS if shift.is_real else 1)
    ]


def screening_fold(shift: Shift) -> Fold:
    return Fold(shift, shift.is_real, SCREENING_FOLD if shift.is_real else 0, screening=True)
