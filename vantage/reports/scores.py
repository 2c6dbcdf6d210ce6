"""The table by condition."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from vantage.reports.page import PageRow, PageTable, Section
from vantage.scoring import intervals
from vantage.scoring.subsets import Members, Subset
from vantage.terminal import figure


def worst_first(subsets: Sequence[Subset], metric: str) -> list[Subset]:
    """The conditions that have a score."""
    known = (subset for subset in subsets if subset.nuisance and subset.scores[metric] is not None)
    return sorted(known, key=lambda subset: subset.scores[metric])


def scores_section(
    subsets: Sequence[Subset],
    columns: Sequence[str],
    resample: Callable[[Members], tuple[NDArray[np.floating], int]],
    method: str,
) -> Section:
    """
    Args:
        columns: keys of the scores. The first has the interval, and decides which condition is the worst.
        resample: gives that score in each resample of a subset's groups, and their number.
    """
    metric, ranked = columns[0], worst_first(subsets, columns[0])
    worst = ranked[0] if ranked and ranked[0].scores[metric] < ranked[-1].scores[metric] else None
    notes = [f"{method} {intervals.METHOD}"]
    parts: dict[str, list[PageRow]] = {}
    for subset in subsets:
        first, *others = (figure(subset.scores[column]) for column in columns)
        interval, groups = "-", 0
        if subset.scores[metric] is not None:
            estimate = intervals.estimate(subset.scores[metric], *resample(subset.members))
            interval, groups = estimate.interval(), estimate.groups
            notes += [intervals.TOO_FEW] * (estimate.margin is None)
        cells = [subset.title, first, interval, *others, str(groups)]
        row = (
            PageRow(cells, "worst", "bad")
            if subset is worst
            else PageRow(cells, tone="" if subset.nuisance else "total")
        )
        parts.setdefault(subset.nuisance, []).append(row)

    lead = f"{metric} is {figure(subsets[-1].scores[metric])} overall."
    if worst:
        lead += f" It is worst under {worst.title} ({figure(worst.scores[metric])})"
        lead += f" and best under {ranked[-1].title} ({figure(ranked[-1].scores[metric])})."
        notes.append("A row is a mean over the classes that it holds, so a little of a rare class can move it far.")
    elif not ranked:
        notes.append("No frame has a condition. Add a conditions.csv to see where the model fails.")
    header = ["", metric, "interval", *(column.replace("_", " ") for column in columns[1:]), "groups"]
    return Section("Scores", [lead], [PageTable(header, list(parts.values()))], list(dict.fromkeys(notes)))
