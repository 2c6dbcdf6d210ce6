"""Carry labels through a folder of frames or a video, both ways: the work of `viewseg propagate`."""

import itertools
import logging
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from vantage.data.layouts.masks import find_masks, mask_stem
from vantage.errors import InputError, abridge, choose
from vantage.masks.class_lists import find_code, read_code, write_classes
from vantage.masks.codes import MaskCode, code_by_name
from vantage.masks.pictures import UNLABELLED, Mask, write_mask
from vantage.media import video
from vantage.media.images import Pixels, find_images, natural, read_image, rescale
from vantage.outputs import Outputs
from vantage.terminal import Progress, track
from viewseg.labels.belief import Belief
from viewseg.labels.flow import ESTIMATORS, Estimator, find_motion, pick_keyframes, to_grey
from viewseg.records import fit_mask

if TYPE_CHECKING:
    from viewseg.segmenter import Segmenter

logger = logging.getLogger(__name__)

_WORKING_PX = 960  # flow runs on frames no larger than this
_AS_STORED = MaskCode.numbered([f"class {value}" for value in range(UNLABELLED)])
_MUCH_NEARER = 2


@dataclass(frozen=True)
class Propagation:
    """`coverage` is the share of the unlabelled frames' pixels that got a label."""

    frames: int
    labelled: int
    keyframes: int
    coverage: float


class _Frames:
    """Grey frames at the working size, kept on disk so that a video can be walked backwards in constant memory."""

    def __init__(self, source: Path, scratch: Path) -> None:
        self.names: list[str] = []
        self.sizes: list[tuple[int, int]] = []
        self._scratch = scratch
        self.keys = pick_keyframes(self._store(_read_all(source)))

    def _store(self, named: Iterable[tuple[str, Pixels]]) -> Iterator[Pixels]:
        for name, image in named:
            small = rescale(image, min(1, _WORKING_PX / max(image.shape)))
            np.save(self._scratch / f"{len(self.names)}.npy", small := to_grey(small))
            self.names.append(name)
            self.sizes.append((image.shape[1], image.shape[0]))
            yield small

    def __getitem__(self, index: int) -> Pixels:
        return np.load(self._scratch / f"{index}.npy")


def propagate(
    source: Path,
    labels: Path | Segmenter,
    output: Path,
    classes: str = "",
    flow: str = "dis",
) -> Propagation:
    """Write a PNG of class indices for each frame, with 255 where the labels cannot be vouched for.

    Args:
        labels: masks, matched to the frames by name; or a model, which labels the first frame.
        classes: what the masks' values stand for. By default a classes.txt beside them; without one they are kept.
    """
    estimator = choose("--flow", flow, ESTIMATORS)
    for given in (source, labels) if isinstance(labels, Path) else (source,):
        if not given.exists():
            raise InputError(f"{given} does not exist.")
        if output.resolve() == (given.parent if given.is_file() and given is labels else given).resolve():
            raise InputError(f"{output} holds the frames or their labels. Choose another --output.")
    with Outputs(output, "propagate", outdated=["classes.txt"]) as outputs, tempfile.TemporaryDirectory() as scratch:
        if isinstance(labels, Path):
            paths, code = _mask_files(labels, classes)
            frames = _Frames(source, Path(scratch))
            matched = _match(paths, frames.names, source)
            anchors = {index: partial(_read_mask, path, code, frames.sizes[index]) for index, path in matched.items()}
            names, *others = {(code_by_name(path, code) or _AS_STORED).classes for path in matched.values()}
            if others:
                raise InputError(f"Only some masks in {labels} are named as Cityscapes'. State the others' --classes.")
        else:
            frames, names = _Frames(source, Path(scratch)), tuple(labels.distinct_classes)
            first = labels.labels_among(names)[labels(next(_read_all(source))[1])]
            anchors = {0: partial(np.copy, first)}
        for read in anchors.values():  # a bad mask stops it before anything is written
            read()
        stated, files = () if names == _AS_STORED.classes else names, [f"{name}.png" for name in frames.names]
        outputs.claim([*files, "classes.txt"] if stated else files)
        if stated:
            write_classes(outputs.draft, stated)
        shares = _fill(frames, anchors, estimator, lambda i, mask: write_mask(outputs.draft / files[i], mask, stated))
    return Propagation(len(frames.names), len(anchors), sum(frames.keys), float(np.mean(shares)) if shares else 1.0)


def _fill(
    frames: _Frames, anchors: Mapping[int, Callable[[], Mask]], estimator: Estimator, write: Callable[[int, Mask], None]
) -> list[float]:
    def follow(start: int, indices: Sequence[int]) -> Iterator[tuple[int, Mask]]:
        """Each frame takes its labels straight from the last keyframe."""
        key = frames[start]
        belief = Belief.from_mask(fit_mask(anchors[start](), key.shape, frames.names[start]))
        for index in indices:
            image = frames[index]
            carried = belief.carried(find_motion(key, image, estimator)) if belief.shares else belief
            if frames.keys[index]:
                key, belief = image, carried
            progress.advance()
            yield index, carried.to_mask(frames.sizes[index])

    def finish(index: int, mask: Mask) -> None:
        shares.append(float((mask != UNLABELLED).mean()))
        write(index, mask)

    starts, shares = sorted(anchors), list[float]()
    steps = len(frames.names) - len(starts) + starts[-1] - starts[0] - len(starts) + 1
    with Progress("frame", steps) as progress, tempfile.TemporaryDirectory() as waiting:
        for start, indices in (
            (starts[0], range(starts[0] - 1, -1, -1)),
            (starts[-1], range(starts[-1] + 1, len(frames.names))),
        ):
            for index, mask in follow(start, indices):
                finish(index, mask)
        for before, after in itertools.pairwise(starts):
            for index, mask in follow(before, range(before + 1, after)):
                write_mask(Path(waiting, f"{index}.png"), mask, ())
            for index, mask in follow(after, range(after - 1, before, -1)):
                finish(
                    index, _merge(_AS_STORED.read(Path(waiting, f"{index}.png")), mask, index - before, after - index)
                )
    for start in starts:
        write(start, anchors[start]())
    return shares


def _merge(forward: Mask, backward: Mask, since: int, until: int) -> Mask:
    """Each direction fills the other's gaps. Where they disagree, neither is believed, unless one is much nearer."""
    near, far = (forward, backward) if since <= until else (backward, forward)
    merged = np.where(near == UNLABELLED, far, near)
    if _MUCH_NEARER * min(since, until) > max(since, until):
        merged[(merged != far) & (far != UNLABELLED)] = UNLABELLED
    return merged


def _read_all(source: Path) -> Iterator[tuple[str, Pixels]]:
    if source.is_file():
        frames = ((f"{source.stem}_{index:06}", image) for index, _, image in video.read_frames(source))
        return track(frames, "reading frame", video.describe(source).frames)
    paths = sorted((path for path in find_images(source) if path.parent == source), key=lambda path: natural(path.name))
    if not paths or len({path.stem.casefold() for path in paths}) < len(paths):
        raise InputError(f"{source} must hold one sequence's frames, in no subfolder, each under a name of its own.")
    return track(((path.stem, read_image(path)) for path in paths), "reading frame", len(paths))


def _mask_files(labels: Path, classes: str) -> tuple[list[Path], MaskCode | None]:
    paths = [labels] if labels.is_file() else list(find_masks(labels).values())
    if not paths:
        raise InputError(f"{labels} holds no masks.")
    return paths, read_code(classes) if classes else find_code(
        labels, *labels.resolve().parents[: 1 + labels.is_file()]
    )


def _match(paths: Sequence[Path], names: Sequence[str], source: Path) -> dict[int, Path]:
    """A video's masks end in their frame's number from 0, as the frames of `vantage extract` do."""
    indices = {mask_stem(Path(f"{name}.png")): index for index, name in enumerate(names)}
    matched: dict[int, Path] = {}
    for path in paths:
        stem = mask_stem(path)
        if source.is_file() and (numbered := re.fullmatch(r"(?:frame|img|image)?[-_]?(\d+)", stem)):
            stem = f"{source.stem.casefold()}_{int(numbered[1]):06}"
        if stem in indices and matched.setdefault(indices[stem], path) != path:
            raise InputError(f"Both {matched[indices[stem]]} and {path} label one frame.")
    if not matched:
        raise InputError(
            f"No mask is named after a frame. The masks are {abridge(paths, 2)}, the frames {abridge(names, 2)}."
        )
    if strangers := [path.name for path in paths if path not in matched.values()]:
        logger.warning(
            "%d masks are named after no frame, and are left out: %s.", len(strangers), abridge(strangers, 3)
        )
    return matched


def _read_mask(path: Path, code: MaskCode | None, size: tuple[int, int]) -> Mask:
    return fit_mask((code_by_name(path, code) or _AS_STORED).read(path), size[::-1], path)
