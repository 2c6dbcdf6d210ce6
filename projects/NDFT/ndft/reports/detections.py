"""What report.html says about one model's detections."""

from dataclasses import replace
from typing import Any

import numpy as np

from ndft.reports.boxed import GREEN, RED, YELLOW, boxed, per_frame
from ndft.reports.flying import flying_section
from ndft.reports.mistakes import mistakes_section, thresholds_section
from vantage.reports.charts import line_chart
from vantage.reports.examples import example_galleries
from vantage.reports.page import Gallery, PageRow, PageTable, Picture, Section
from vantage.reports.scores import scores_section, worst_first
from vantage.scoring.analysis import Analysis
from vantage.scoring.boxes import Floats, Ints
from vantage.scoring.resampling import resampled_scores
from vantage.scoring.subsets import Subset
from vantage.scoring.summary import COLUMNS, Scored
from vantage.terminal import figure


def run_sections(analysis: Analysis) -> list[Section]:
    scored = analysis.scored
    metric = scored.table.protocol.headline
    if not (known := [subset for subset in scored.subsets if subset.scores[metric] is not None]):
        return [Section("Scores", ["These frames hold no objects, so there is nothing to score."])]
    advice = flying_section(analysis), mistakes_section(analysis), thresholds_section(analysis)
    return [_scores(scored), *advice, _curves(scored, known), _examples(analysis, worst_first(known, metric) or known)]


def _scores(scored: Scored) -> Section:
    protocol = scored.table.protocol
    metric = protocol.headline
    section = scores_section(
        scored.subsets,
        list(dict.fromkeys([metric, *COLUMNS, "images", "boxes"])),
        lambda members: resampled_scores(scored.table, members, scored.records, metric),
        f"Scores are percentages under the {protocol.name} protocol.",
    )
    return replace(section, tables=[*section.tables, _classes(scored.overall.scores["classes"])])


def _classes(classes: dict[str, Any]) -> PageTable:
    rows = [PageRow([name, *(figure(one[key]) for key in COLUMNS), str(one["boxes"])]) for name, one in classes.items()]
    return PageTable(["Class", *COLUMNS, "Boxes"], [rows])


def _curves(scored: Scored, subsets: list[Subset]) -> Section:
    table, recalls = scored.table, np.linspace(0, 1, 201)
    level = table.protocol.levels(table.protocol.headline)[0]

    def precisions(members: Ints) -> dict[str, Floats]:
        held = np.flatnonzero(members @ table.objects).tolist()
        curves = {scored.classes[label]: table.curves(label, members, [level])[0] for label in held}
        return {name: np.append(high, 0)[np.searchsorted(recall, recalls)] for name, (recall, high) in curves.items()}

    charts = {"By class": precisions(scored.overall.members)}
    for subset in (subset for subset in subsets if subset.nuisance):
        mean = np.mean(list(precisions(subset.members).values()), axis=0)
        charts.setdefault(f"By {subset.nuisance}, as a mean over classes", {})[subset.wording or subset.name] = mean
    pictures = [
        line_chart(
            caption,
            {name: (100 * recalls, 100 * line) for name, line in lines.items()},
            ("recall, %", "precision, %"),
            x_range=(0, 100),
            y_range=(0, 102),
        )
        for caption, lines in charts.items()
    ]
    note = f"The best precision at each recall or more, at IoU {table.protocol.thresholds[level]:.2g}."
    return Section("Precision and recall", notes=[note], galleries=[Gallery(pictures)])


def _examples(analysis: Analysis, subsets: list[Subset]) -> Section:
    scored, table, is_found = analysis.scored, analysis.scored.table, analysis.is_found
    layers = [
        (table.targets[is_found], GREEN),
        (table.false_alarms(analysis.thresholds), YELLOW),
        (table.targets[~is_found], RED),
    ]
    found, wrong, missed = (per_frame(boxes, len(scored.records)) for boxes, _ in layers)

    def draw(frames: list[int]) -> list[Picture]:
        return boxed(scored, ((i, f"{found[i]} found, {missed[i]} missed, {wrong[i]} false") for i in frames), layers)

    merit = np.where(found + missed, found / np.maximum(found + missed + wrong, 1), np.nan)
    galleries = example_galleries(scored.records, subsets, merit, missed + wrong, draw)
    note = (
        "Boxes are judged at IoU 0.5 and at each class's threshold. "
        "An object that is given the wrong class is both missed and false. The worst frames have the most errors, "
        "and the worst condition comes first. Click a frame to enlarge it."
    )
    legend = [(GREEN, "found"), (RED, "missed"), (YELLOW, "false alarm")]
    return Section("Examples", notes=[note], legend=legend, galleries=galleries)
