"""The report's advice on how to fly."""

import math

import numpy as np
from matplotlib.ticker import MaxNLocator

from vantage.data.nuisances import bin_wordings
from vantage.reports.charts import MAX_LINES, grid_chart, line_chart
from vantage.reports.page import Gallery, PageRow, PageTable, Picture, Section
from vantage.scoring.analysis import RECALLS, Analysis, Ceiling
from vantage.scoring.boxes import Flags, Floats
from vantage.scoring.ceilings import RecallByHeight, condition

_PITCH_EDGES = (-80.0, -65.0, -50.0, -35.0)
_LEAST_IN_CELL, _SIZE_BINS = 10, 10
_METHOD = (
    "Recall is at each class's threshold and IoU 0.5, for these frames' lenses, angles and light. "
    "The heights come from a curve fitted to each object's height and pixels, and intervals from resampling groups. "
    "A cell needs ten objects."
)


def flying_section(analysis: Analysis) -> Section:
    scored, targets = analysis.scored, analysis.scored.table.targets
    heights, pitches = (condition(scored.records, column)[targets.frame] for column in ("altitude_m", "pitch_deg"))
    common = np.argsort(-np.bincount(targets.label), kind="stable")[:MAX_LINES].tolist()
    classes = {scored.classes[label]: targets.label == label for label in sorted(common) if label in targets.label}
    pictures = [_by_size(analysis, classes)]
    if curves := analysis.by_height:
        lines = {name: (curve.heights_m, 100 * curve.recalls[0]) for name, curve in curves.items()}
        pictures.append(line_chart("Recall by height, as fitted", lines, ("height, m", "recall, %"), y_range=(0, 102)))
    for name, own in classes.items():
        if (own := own & np.isfinite(heights + pitches)).sum() >= _LEAST_IN_CELL:
            pictures.append(_by_pose(name, heights, pitches, analysis.is_found, own))
    lead = [_sentence(name, analysis.ceiling(name, RECALLS[0]), curve) for name, curve in curves.items()]
    rows = [
        PageRow([name, *(_cell(analysis.ceiling(name, one), curve) for one in RECALLS)])
        for name, curve in curves.items()
        if not curve.rises
    ]
    table = PageTable(["The highest that finds", *(f"{recall}%" for recall in RECALLS)], [rows])
    lack = "To say how high to fly, a class needs 50 objects in frames whose altitude_m varies by a third or more."
    return Section(
        "How to fly", lead[:MAX_LINES] or [lack], [table] * bool(rows), [_METHOD], galleries=[Gallery(pictures)]
    )


def _sentence(name: str, ceiling: Ceiling, curve: RecallByHeight) -> str:
    wanted = f"{RECALLS[0]}% of {name}"
    if curve.rises:
        low, high = (f"{100 * curve.recalls[0, end]:.0f}% at {curve.heights_m[end]:.0f} m" for end in (0, -1))
        return f"Height is not what limits {name} here: recall rises from {low} to {high}."
    if not ceiling.height_m:
        lowest = f"at {curve.heights_m[0]:.0f} m, the lowest, it finds {100 * curve.recalls[0, 0]:.0f}%"
        return f"It does not find {wanted} at any of these heights: {lowest}."
    if math.isinf(ceiling.height_m):
        return f"It finds {wanted} at all of these heights, and should up to {curve.heights_m[-1]:.0f} m."
    return f"To find {wanted}, fly no higher than {_cell(ceiling, curve)}."


def _cell(ceiling: Ceiling, curve: RecallByHeight) -> str:
    def spelt(height: float) -> str:
        if math.isinf(height):
            return f"over {curve.heights_m[-1]:.0f}"
        return f"{height:.0f}" if height else f"under {curve.heights_m[0]:.0f}"

    if not ceiling.interval_m:
        return f"{spelt(ceiling.height_m)} m (too few groups for an interval)"
    low, high = map(spelt, ceiling.interval_m)
    return f"{spelt(ceiling.height_m)} m" + (f" ({low} to {high} m)" if low != high else "")


def _by_size(analysis: Analysis, classes: dict[str, Flags]) -> Picture:
    sizes, lines = analysis.scored.table.targets.sizes, {}
    for name, own in classes.items():
        rows = np.flatnonzero(own)[np.argsort(sizes[own], kind="stable")]
        parts = np.array_split(rows, np.clip(len(rows) // (3 * _LEAST_IN_CELL), 1, _SIZE_BINS))
        lines[name] = (
            [np.median(sizes[part]) for part in parts],
            [100 * analysis.is_found[part].mean() for part in parts],
        )
    labels = "pixels on target: the root of the box's area", "recall, %"
    return line_chart("Recall by size", lines, labels, y_range=(0, 102))


def _by_pose(name: str, heights: Floats, pitches: Floats, is_found: Flags, own: Flags) -> Picture:
    low, high = np.nanmin(heights), np.nanmax(heights)
    edges = [float(edge) for edge in MaxNLocator(6).tick_values(low, high) if low < edge < high] or [math.floor(low)]
    cells = np.digitize(heights[own], edges), np.digitize(pitches[own], _PITCH_EDGES)
    found, totals = np.zeros((2, len(edges) + 1, len(_PITCH_EDGES) + 1))
    np.add.at(found, cells, is_found[own])
    np.add.at(totals, cells, 1)
    recalls = 100 * found / np.where(totals >= _LEAST_IN_CELL, totals, np.nan)
    names = bin_wordings("altitude_m", edges), bin_wordings("pitch_deg", _PITCH_EDGES)
    return grid_chart(f"{name}: recall by height and angle", recalls, *names)
