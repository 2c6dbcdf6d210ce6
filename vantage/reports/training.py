"""A run's curves, from its metrics.json."""

import contextlib
import json
from collections import defaultdict
from pathlib import Path

from vantage.files import read_text
from vantage.reports.charts import line_chart
from vantage.reports.page import Gallery, Section

_ADVERSARY_NOTE = (
    "An adversary's accuracy is balanced over its classes, on frames that it had not yet trained on. Near chance, the "
    "detector is fooling that head; this does not prove that the features have lost the nuisance."
)


def read_metrics(path: Path) -> list[dict[str, float]]:
    """The whole lines. A run that is still going, or was cut off, may have left part of one."""
    lines = []
    for line in read_text(path).splitlines() if path.is_file() else ():
        with contextlib.suppress(ValueError, TypeError, KeyError, AttributeError, OverflowError):
            values = json.loads(line)
            lines.append({key: float(value) for key, value in values.items()} | {"iteration": int(values["iteration"])})
    return lines


def training_sections(metrics: Path) -> list[Section]:
    """Nothing if the file is missing, as it is beside a checkpoint that was copied alone."""
    series: dict[str, tuple[list[int], list[float]]] = defaultdict(lambda: ([], []))
    for values in read_metrics(metrics):
        for key in values:
            series[key][0].append(int(values["iteration"]) + 1)
            series[key][1].append(values[key])
    if "total_loss" not in series:
        return []
    span = 0, series["iteration"][0][-1]
    losses = {key: series[key] for key in ("total_loss", *sorted(series)) if key.startswith(("total_loss", "loss_"))}
    charts = [line_chart("Losses", losses, ("step", "loss"), x_range=span)]
    if scores := {key: series[key] for key in series if key.endswith(("/AP", "/AP50", "/mIoU"))}:
        charts.append(line_chart("Scores during training", scores, ("step", "%"), x_range=span, y_range=(0, 100)))
    heads = [
        key.removesuffix("/accuracy") for key in series if key.startswith("nuisance/") and key.endswith("/accuracy")
    ]
    for head in heads:
        steps, shares = series[f"{head}/accuracy"]
        name, chance = head.removeprefix("nuisance/"), 100 * series[f"{head}/chance"][1][-1]
        caption = f"The {name} adversary ends at {shares[-1]:.0%}; chance is {chance:.0f}%"
        lines = {name: (steps, [100 * share for share in shares])}
        labels = "step", "balanced accuracy, %"
        charts.append(line_chart(caption, lines, labels, x_range=span, y_range=(0, 100), level=("chance", chance)))
    return [Section("Training", notes=[_ADVERSARY_NOTE] if heads else [], galleries=[Gallery(charts)])]
