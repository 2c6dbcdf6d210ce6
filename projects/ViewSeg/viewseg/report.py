"""What report.html says about a segmenter."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from vantage.data.dataset import Record
from vantage.masks.pictures import UNLABELLED, Mask, overlay, palette
from vantage.media.images import rescale
from vantage.reports.charts import line_chart
from vantage.reports.examples import SIDE_PX, example_galleries, frame_name
from vantage.reports.page import Gallery, PageRow, PageTable, Picture, Section, photo
from vantage.reports.scores import scores_section, worst_first
from vantage.scoring.subsets import Subset
from vantage.terminal import figure
from viewseg.records import read_labelled
from viewseg.scoring import COLUMNS, Scored

_GALLERIES = 4


def run_sections(scored: Scored, predicted: Callable[[Record], Mask]) -> list[Section]:
    """`predicted` gives a frame's mask again, for the few that are shown."""
    if scored.subsets[-1].scores["mIoU"] is None:
        return [Section("Scores", ["These masks hold no labelled pixel, so there is nothing to score."])]
    method = "Scores are percentages over the labelled pixels; mIoU is a mean over the classes that a row holds."
    return [
        scores_section(scored.subsets, COLUMNS, scored.resampled, method),
        _by_pose(scored),
        _examples(scored, predicted),
    ]


def _by_pose(scored: Scored) -> Section:
    *conditions, overall = [subset for subset in scored.subsets if subset.scores["mIoU"] is not None]
    held = [name for name, one in overall.scores["classes"].items() if one["pixels"]]
    poses = [subset for subset in conditions if subset.nuisance == "pose" and subset.name.lstrip("-").isdecimal()]

    def row(subset: Subset) -> PageRow:
        cells = [subset.title, *(figure(subset.scores["classes"][name]["IoU"]) for name in held)]
        return PageRow(cells, tone="" if subset.nuisance else "total")

    parts = [[row(subset) for subset in part] for part in (poses or conditions, [overall]) if part]
    section = Section("IoU by class", tables=[PageTable(["", *held], parts)])
    if not poses:
        return section
    x = [int(subset.name) for subset in poses]
    means = {key.replace("_", " "): (x, [subset.scores[key] for subset in poses]) for key in ("pixel_accuracy", "mIoU")}
    classes = {name: (x, np.array([one.scores["classes"][name]["IoU"] for one in poses], float)) for name in held}
    charts = [
        line_chart(caption, lines, ("pose", "%"), y_range=(0, 100))
        for caption, lines in (("Accuracy by pose", means), ("IoU by pose", classes))
    ]
    return replace(section, title="By pose and class", galleries=[Gallery(charts)])


def _examples(scored: Scored, predicted: Callable[[Record], Mask]) -> Section:
    right, labelled = scored.counts[:, :2].sum(axis=2).T
    accuracy = np.where(labelled, right / np.maximum(labelled, 1), np.nan)

    def draw(frames: list[int]) -> list[Picture]:
        return [picture(scored.records[frame], accuracy[frame]) for frame in frames]

    def picture(record: Record, share: float) -> Picture:
        (image, truth), mask = read_labelled(record), predicted(record)
        errors = np.where(
            ((mask != truth) & (truth != UNLABELLED))[..., None], np.array([255, 42, 42], np.uint8), image
        )
        stacked = np.vstack([overlay(image, mask, scored.classes), errors])
        return photo(rescale(stacked, min(1, SIDE_PX / image.shape[1])), f"{frame_name(record)}: {share:.1%} right")

    worst = worst_first(scored.subsets, "pixel_accuracy")[:_GALLERIES] or scored.subsets[-1:]
    galleries = example_galleries(scored.records, worst, accuracy, np.nan_to_num(1 - accuracy), draw)
    colours = palette(scored.classes)
    legend = [(f"#{colours[label].tobytes().hex()}", name) for label, name in enumerate(scored.classes)]
    note = "Each frame's prediction is above, and its wrong pixels are red below. Click a frame to enlarge it."
    return Section("Examples", notes=[note], legend=legend, galleries=galleries)
