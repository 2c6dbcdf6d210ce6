"""Run a segmenter on images and videos: the work of `viewseg predict`."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
from detectron2.data import Metadata
from detectron2.utils.visualizer import Visualizer

from vantage.data.classes import choose_classes
from vantage.footage.arguments import Footage
from vantage.footage.clips import Clip, Source
from vantage.footage.frames import Frame
from vantage.footage.stream import FootageRun, Step, Task
from vantage.masks.class_lists import write_classes
from vantage.masks.pictures import UNLABELLED, Mask, overlay, palette, write_mask
from vantage.media.captions import add_legend
from vantage.media.images import Pixels
from vantage.outputs import Outputs
from viewseg.segmenter import Segmenter

_FEW_STILLS, _SMALL_PIXELS = 16, 2_100_000


def predict(segmenter: Segmenter, footage: Footage, classes: Sequence[str] = ()) -> FootageRun:
    """Masks go under masks/, beside the classes.txt that names their values. Classes that are not chosen become 255."""
    run = FootageRun(footage)
    run.run(_Segmenting(segmenter, run, classes))
    return run


class _Segmenting(Task[None]):
    def __init__(self, segmenter: Segmenter, run: FootageRun, classes: Sequence[str]) -> None:
        self._segmenter, self._run, self._classes = segmenter, run, segmenter.distinct_classes
        self._chosen = segmenter.labels_among(self._classes)
        self._chosen[~np.isin(self._chosen, choose_classes(classes, self._classes))] = UNLABELLED
        self.names = ["masks/classes.txt", *map(_mask_home, run.sources)]

    def open(self, outputs: Outputs, files: ExitStack) -> None:
        outputs.claim(["masks"])  # among a dataset's own masks, these would be taken for labels
        write_classes(outputs.draft / "masks", self._classes)

    def begin(self, clip: Clip, folder: Path, is_first: bool) -> Step[None]:
        def step(frame: Frame, image: Pixels) -> tuple[None, Callable[[], Pixels]]:
            mask, home = self._chosen.take(self._segmenter(image, frame.conditions)), folder / _mask_home(frame.source)
            write_mask(home / f"{frame.number:06}.png" if clip.is_video else home, mask, self._classes)
            # Detectron2's Visualizer draws best, but is too slow for video, for many images and for large ones.
            is_still = len(self._run.sources) <= _FEW_STILLS and not clip.is_video and mask.size <= _SMALL_PIXELS
            return None, partial(draw if is_still else draw_quickly, image, mask, self._classes)

        return step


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
