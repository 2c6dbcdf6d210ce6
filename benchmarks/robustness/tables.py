"""The accuracy tables, in Markdown."""

from collections.abc import Iterable, Sequence

from arms import BASELINE, BOTH, CONFIRMED, DEFAULT, PLAIN_NDFT, SCREENED, WITHOUT_LOGS, Arm
from pooling import average_precision, gain
from runs import Study
from shifts import SCREENING_FOLD, Shift, folds_of, screening_fold

from vantage.scoring.intervals import Estimate

_STEPS = (
    ("The adversary alone: plain NDFT less the baseline", BASELINE, PLAIN_NDFT),
    ("**`fast` less the baseline**", BASELINE, DEFAULT),
    ("… scored without logs", BASELINE, WITHOUT_LOGS),
    ("`fast-ndft` less the baseline", BASELINE, BOTH),
    ("The adversary's share of that", DEFAULT, BOTH),
)


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] + ["--:"] * (len(header) - 1), *rows]
    cells = ([f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def change(estimate: Estimate) -> str:
    return f"{estimate.value:+.1f} ({estimate.interval(signed=True)})"


def screening(study: Study, shifts: Sequence[Shift]) -> str:
    def cells(shift: Shift, arm: Arm) -> list[object]:
        if not study.is_done(fold := screening_fold(shift), arm):
            return ["", ""]
        return [average_precision(study.runs([fold], arm), shift, seen) for seen in (True, False)]

    return markdown(_header(shifts), ([arm.title, *(c for s in shifts for c in cells(s, arm))] for arm in SCREENED))


def scores(study: Study, shifts: Sequence[Shift]) -> str:
    def row(title: str, arm: Arm, ceiling: bool = False) -> list[object]:
        runs = ((shift, study.runs(folds_of(shift, ceiling), arm)) for shift in shifts)
        return [title, *(average_precision(one, shift, seen) for shift, one in runs for seen in (True, False))]

    rows = [row(arm.title, arm) for arm in CONFIRMED]
    return markdown(_header(shifts), [*rows, row("Ceiling: the baseline on all conditions", BASELINE, True)])


def gains(study: Study, shifts: Sequence[Shift], seen: bool) -> str:
    real = [shift for shift in shifts if shift.is_real]
    columns = {shift.name.title(): ([shift], False) for shift in shifts}
    if real:
        columns |= {"Mean of the real shifts": (real, False), "… without the screening's dates": (real, True)}

    def cell(before: Arm, after: Arm, chosen: Sequence[Shift], fresh: bool) -> str:
        folds = ([f for f in folds_of(shift) if not (fresh and f.number == SCREENING_FOLD)] for shift in chosen)
        pairs = [(s, study.runs(f, before), study.runs(f, after)) for s, f in zip(chosen, folds, strict=True)]
        return change(gain(pairs, seen))

    rows = ([title, *(cell(before, after, *column) for column in columns.values())] for title, before, after in _STEPS)
    return markdown([f"Gain in AP, {'seen' if seen else 'unseen'}", *columns], rows)


def by_fold(study: Study, shifts: Sequence[Shift]) -> str:
    def cell(shift: Shift, arm: Arm) -> str:
        pairs = ([(shift, study.runs([fold], BASELINE), study.runs([fold], arm))] for fold in folds_of(shift))
        return ", ".join(f"{gain(pair, seen=False).value:+.1f}" for pair in pairs)

    rows = ([arm.title, *(cell(shift, arm) for shift in shifts)] for arm in (PLAIN_NDFT, DEFAULT, BOTH))
    return markdown(["Gain in unseen AP, fold by fold", *(shift.name.title() for shift in shifts)], rows)


def _header(shifts: Sequence[Shift]) -> list[str]:
    return ["AP", *(title for shift in shifts for title in (f"{shift.name.title()}: seen", "unseen"))]
