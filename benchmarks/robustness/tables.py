"""The accuracy tables, in Markdown."""

import statistics
from collections.abc import Iterable, Mapping, Sequence

from arms import BASELINE, DEFAULT, Arm
from pooling import Cell, average_precision, gain
from runs import Study
from shifts import Fold

type Columns = Mapping[str, tuple[Fold, ...]]  # each shift's folds, by its title

_LOGS = {"true": "`fast`", "none": "… without logs", "low": "… heights ×0.67", "high": "… heights ×1.5"}


def scores(study: Study, columns: Columns, arms: Sequence[Arm], seeds: Sequence[int]) -> str:
    """The mean over the seeds, and their standard deviation."""

    def figure(cell: Cell) -> str:
        values = [average_precision(study, cell, seed) for seed in seeds]
        return f"{statistics.mean(values):.1f}" + (f" ± {statistics.stdev(values):.1f}" if len(values) > 1 else "")

    parts = {
        title + ending * bool(folds[0].shift): (folds, is_seen)
        for title, folds in columns.items()
        for ending, is_seen in ((": seen", True), (": unseen", False))
    }
    rows = ([arm.title, *(figure(Cell(folds, arm, is_seen)) for folds, is_seen in parts.values())] for arm in arms)
    return markdown(["AP", *parts], rows)


def gains(study: Study, columns: Columns, seeds: Sequence[int]) -> str:
    """Over the real shifts together, with the 95% interval from resampling dates."""

    def figure(logs: str, is_seen: bool) -> str:
        found = gain(study, [(Cell(f, BASELINE, is_seen), Cell(f, DEFAULT, is_seen, logs)) for f in real], seeds)
        return f"{found.value:+.1f} ({found.interval(signed=True)})"

    real = [folds for folds in columns.values() if folds[0].is_real]
    rows = ([title, figure(logs, True), figure(logs, False)] for logs, title in _LOGS.items() if real)
    return markdown(["Gain in AP over `fast-baseline`", "Seen", "Unseen"], rows)


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] + ["--:"] * (len(header) - 1), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
