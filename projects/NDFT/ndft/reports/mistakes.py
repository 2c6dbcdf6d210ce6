"""The report's parts on what goes wrong, and on the thresholds."""

import itertools
import math

import numpy as np

from vantage.reports.page import PageRow, PageTable, Section
from vantage.scoring.analysis import Analysis
from vantage.scoring.mistakes import KINDS, SIZES_PX
from vantage.terminal import figure

_MOST_CLASSES = 20
_KINDS = (
    "A cost is the AP50 that mending that kind alone would add, so they do not sum to 100. A box is loose at an IoU "
    "from 0.1 to 0.5, “both” is loose and of the wrong class, and “background” is on no object. "
    "The confusion matrix counts at each class's threshold."
)


def mistakes_section(analysis: Analysis) -> Section:
    scored, parts = analysis.scored, dict[str, list[PageRow]]()
    for subset, costs in zip(scored.subsets, analysis.costs, strict=True):
        cells = [subset.title, *(figure(costs[kind] if costs else None) for kind in KINDS)]
        parts.setdefault(subset.nuisance, []).append(PageRow(cells, tone="" if subset.nuisance else "total"))
    overall = analysis.costs[-1] or {}
    first, second, *_ = sorted(overall, key=overall.__getitem__, reverse=True)
    lead = (
        f"The costliest errors are “{first}”, at {overall[first]:.1f} AP50, and “{second}”, at {overall[second]:.1f}."
    )
    tables = [PageTable(["AP50 lost to", *KINDS], list(parts.values())), _sizes(analysis), _confusion(analysis)]
    return Section("What goes wrong", [lead], tables, [_KINDS])


def thresholds_section(analysis: Analysis) -> Section:
    scored, labels, parts = analysis.scored, _common(analysis), dict[str, list[PageRow]]()
    for subset in scored.subsets:
        pairs = analysis.precision_and_recall(subset.members).T[labels]
        cells = (" / ".join("-" if math.isnan(value) else f"{value:.0f}" for value in pair) for pair in pairs)
        parts.setdefault(subset.nuisance, []).append(
            PageRow([subset.title, *cells], tone="" if subset.nuisance else "total")
        )
    header = [
        "Precision / recall, %",
        *(f"{scored.classes[label]} ≥ {analysis.thresholds[label]:g}" for label in labels),
    ]
    lead = "These thresholds are stored with the model, and predict uses them."
    if not analysis.are_stored:
        lead = "These thresholds give the best F1 on these frames, so the figures flatter them a little."
    return Section("Thresholds", [lead], [PageTable(header, list(parts.values()))])


def _common(analysis: Analysis) -> list[int]:
    """The classes that have most objects, in their own order."""
    counts = analysis.scored.table.objects.sum(axis=0)
    return sorted(np.argsort(-counts, kind="stable")[: min(_MOST_CLASSES, np.count_nonzero(counts))].tolist())


def _sizes(analysis: Analysis) -> PageTable:
    between = (f"{low}–{high} px" for low, high in itertools.pairwise(SIZES_PX))
    header, groups = (
        ["Size", f"under {SIZES_PX[0]} px", *between, f"{SIZES_PX[-1]} px and over"],
        analysis.mistakes.by_size(),
    )
    rows = ["AP50", *(figure(score) for score, _ in groups)], ["Objects", *(str(count) for _, count in groups)]
    return PageTable(header, [list(map(PageRow, rows))])


def _confusion(analysis: Analysis) -> PageTable:
    names = [analysis.scored.classes[label] for label in _common(analysis)]
    shown = [*_common(analysis), len(analysis.thresholds)]
    counts = analysis.mistakes.confusion(analysis.thresholds)[np.ix_(shown, shown)].astype(str).tolist()
    counts[-1][-1] = "-"
    rows = [PageRow([name, *row]) for name, row in zip([*names, "nothing"], counts, strict=True)]
    return PageTable(["What is there ↓, and what it said →", *names, "nothing"], [rows[:-1], rows[-1:]])
