"""Detections drawn on a still image."""

from collections.abc import Sequence

from detectron2.structures import Instances
from detectron2.utils.visualizer import Visualizer

from ndft.examples import Pixels

_PALETTE = (
    *("#ffe119", "#00e5ff", "#ff3cf0", "#ff7a00", "#3cff5a", "#ff3b3b"),
    *("#5b8cff", "#c8ff80", "#c9a0ff", "#ffb3c1", "#00b894", "#ffffff"),
)
_MAX_LABELS = 12
_MARGIN = 4


def draw(image: Pixels, instances: Instances, classes: Sequence[str]) -> Pixels:
    """One colour a class, with a legend of counts. Boxes carry their scores while they are few enough to read."""
    labels = instances.pred_classes.tolist()
    colours = [_PALETTE[label % len(_PALETTE)] for label in range(len(classes))]
    visualizer = Visualizer(image)
    visualizer.overlay_instances(
        boxes=instances.pred_boxes,
        labels=[f"{score:.0%}" for score in instances.scores.tolist()] if len(labels) <= _MAX_LABELS else None,
        assigned_colors=[colours[label] for label in labels],
    )
    size = max(10, min(image.shape[:2]) // 60)
    for row, label in enumerate(sorted(set(labels))):
        text = f"{classes[label]}: {labels.count(label)}".replace("$", r"\$")  # or matplotlib reads it as maths
        position = (_MARGIN, _MARGIN + row * size * 1.7)
        visualizer.draw_text(text, position, font_size=size, color=colours[label], horizontal_alignment="left")
    drawn: Pixels = visualizer.output.get_image()
    return drawn
