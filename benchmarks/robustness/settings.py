"""The four settings in which an adversary should help: its nuisance is there in training."""

from dataclasses import dataclass, replace
from pathlib import Path

from arms import Arm
from shifts import FOLDS, SCREENING_FOLD, SHIFTS, TOWN, Fold, Shift

from vantage.data import condition_table
from vantage.data.dataset import Record
from vantage.files import write_text
from vantage.synthetic.plan import Plan

_RARE = 1 / 20
_GAMMAS = (0.01, 0.1, 1.0)
_NIGHT = Shift("night", True, "light")


@dataclass(frozen=True)
class Setting(Fold):
    """`kind` is `rare`, `tied`, `unlabelled` or `told`."""

    kind: str = ""

    @property
    def name(self) -> str:
        return f"{self.kind}-{super().name}"

    @property
    def classes(self) -> str:
        return "{}" if self.kind == "tied" else super().classes  # it is the kinds of vehicle that are tied

    @property
    def town(self) -> Plan:
        return replace(TOWN, tie="light") if self.kind == "tied" else TOWN

    @property
    def nuisance(self) -> str:
        return "altitude" if self.kind == "told" else "weather"

    def trained_on(self, seen: list[Record], unseen: list[Record], folder: Path) -> list[Record]:
        if self.kind == "unlabelled" and not (links := folder.parent / "unlabelled").exists():
            links.mkdir()
            rows = [condition_table.Row(f"{n}.jpg", dict(one["conditions"])) for n, one in enumerate(unseen)]
            for row, record in zip(rows, unseen, strict=True):
                (links / row.file).symlink_to(record["file_name"])
            write_text(table := links / condition_table.FILE_NAME, condition_table.with_rows(table, rows))
        count = round(len(seen) * _RARE / (1 - _RARE)) if self.kind == "rare" else 0
        return seen + unseen[:: max(1, len(unseen) // max(1, count))][:count]

    def rivals(self) -> list[Arm]:
        resampled = Arm("resampled", "Resampling", f"DATALOADER.BALANCE [{self.nuisance}]")
        return [Arm("fast", "`fast`"), *[resampled] * (self.kind != "unlabelled")]

    def adversaries(self) -> list[Arm]:
        frames = " DATASETS.UNLABELLED HOME/unlabelled" * (self.kind == "unlabelled")
        return [
            Arm(
                f"{head}-{gamma}",
                f"γ = {gamma}, {head}",
                f"NDFT.GAMMA.{self.nuisance} {gamma} NDFT.HEAD.KIND {head}{frames}",
            )
            for head in ("pooled", "cells")
            for gamma in _GAMMAS
        ]

    def screened(self) -> Setting:
        return replace(self, number=SCREENING_FOLD if self.is_real else 0, screening=True)

    def folds(self) -> tuple[Fold, ...]:
        return tuple(replace(self, number=number) for number in range(FOLDS if self.is_real else 1))


SETTINGS = {
    "rare": Setting(SHIFTS["light"], False, 0, kind="rare"),
    "tied": Setting(None, False, 0, kind="tied"),
    "unlabelled": Setting(SHIFTS["light"], False, 0, kind="unlabelled"),
    "told": Setting(SHIFTS["altitude"], True, 0, kind="told"),
    "rare-real": Setting(_NIGHT, True, 0, kind="rare"),
    "unlabelled-real": Setting(_NIGHT, True, 0, kind="unlabelled"),
}
