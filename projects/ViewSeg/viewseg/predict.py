"""Run a segmenter on images and videos: the work of `viewseg predict`."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial

import numpy as np
from detectron2.data import Metadata
from detectron2.utils.visualizer import Visualizer

from vantage.data.classes import choose_classes
from vantage.footage.arguments import Footage
from vantage.footage.clips import Source
from vantage.footage.frames import Frame
from vantage.footage.stream import FootageRun
from vantage.masks.class_lists import write_classes
from vantage.masks.pictures import UNLABELLED, Mask, overlay, palette, write_mask
from vantage.media.captions import add_legend
from vantage.media.images import Pixels
from viewseg.segmenter import Segmenter


def predict(segmenter: Segmenter, footage: Footage, classes: Sequence[str] = ()) -> FootageRun:
    """Masks go under masks/, beside the classes.txt that names their values. Classes that are not chosen become 255."""
    names = segmenter.distinct_classes
    chosen = segmenter.labels_among(names)
    chosen[~np.isin(chosen, choose_classes(classes, names))] = UNLABELLED
    run = FootageRun(footage)

    def step(frame: Frame, image_id: int) -> Callable[[], Pixels]:
        mask = chosen.take(segmenter(frame.image, frame.conditions))
        home = outputs.draft / _mask_home(frame.source)
        write_mask(home / f"{frame.number:06}.png" if frame.source.is_video else home, mask, names)
        return partial(draw if run.is_for_looking_at(frame) else draw_quickly, frame.image, mask, names)

    with run.outputs(["masks/classes.txt", *map(_mask_home, run.sources)]) as outputs:
        outputs.claim(["masks"])  # among a dataset's own masks, these would be taken for labels
        write_classes(outputs.draft / "masks", names)
        run.stream(outputs.draft, lambda clip: nullcontext(step))
    return run


def draw(image: Pixels, mask: Mask, classes: Sequence[str]) -> Pixels:
    names = [name.replace("$", r"\$") for name in classes]  # or matplotlib reads them as mathematics
    metadata = Metadata(stuff_classes=names, stuff_colors=palette(classes).tolist())
    return Visualizer(image, metadata).draw_sem_seg(mask, alpha=0.55).get_image()


def draw_quickly(image: Pixels, mask: Mask, classes: Sequence[str]) -> Pixels:
    """The legend lists every class, so that it holds still in a video."""
    drawn = overlay(image, mask, classes)
    add_legend(drawn, ((name, tuple(colour)) for name, colour in zip(classes, palette(classes).tolist(), strict=False)))
    return drawn


def _mask_home(source: Source) -> str:
    """An image's mask, or a video's folder of them."""
    return f"masks/{source.stem}" + ("" if source.is_video else ".png")
