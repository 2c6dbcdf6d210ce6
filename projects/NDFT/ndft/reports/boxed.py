"""Frames with their objects boxed."""

import logging
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from vantage.data.dataset import labelled_size
from vantage.errors import InputError
from vantage.media.images import read_image
from vantage.reports.examples import SIDE_PX, frame_name
from vantage.reports.page import Picture, photo
from vantage.scoring.boxes import BoxTable, Ints
from vantage.scoring.summary import Scored

logger = logging.getLogger(__name__)

GREEN, RED, YELLOW, BLUE = "#2fe36b", "#ff2a2a", "#ffd21f", "#29b6ff"
_MAX_LABELS = 12

type Layer = tuple[BoxTable, str]


def per_frame(boxes: BoxTable, frames: int) -> Ints:
    return np.bincount(boxes.frame, minlength=frames)


def boxed(scored: Scored, captions: Iterable[tuple[int, str]], layers: Sequence[Layer]) -> list[Picture]:
    """Each frame with each layer's boxes in its colour. The last layer's are named while they are few."""
    pictures = []
    for frame, caption in captions:
        record = scored.records[frame]
        try:
            full = Image.fromarray(read_image(record["file_name"], labelled_size(record)))
        except InputError as error:  # the figures need no images
            logger.warning("Not drawn: %s", error)
            continue
        scale = SIDE_PX / max(full.size)
        image = full.resize((max(1, round(full.width * scale)), max(1, round(full.height * scale))))
        pen, font = ImageDraw.Draw(image), ImageFont.load_default(14)
        for boxes, colour in layers:
            own = boxes[boxes.frame == frame]
            for (left, top, width, height), label in zip((own.xywh * scale).tolist(), own.label, strict=True):
                corners = left - 2, top - 2, left + max(width, 0) + 1, top + max(height, 0) + 1
                pen.rectangle(corners, outline=colour, width=2)
                if len(scored.classes) > 1 and boxes is layers[-1][0] and len(own) <= _MAX_LABELS:
                    pen.text((left, top - 19), scored.classes[label], colour, font, stroke_width=1, stroke_fill="black")
        pictures.append(photo(np.asarray(image), f"{frame_name(record)}: {caption}"))
    return pictures
