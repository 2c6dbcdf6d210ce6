"""Images with label maps: a plain pair of folders, CamVid, Cityscapes, and the ViewSeg authors' views."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from vantage.data.class_lists import CLASS_FILES, find_code
from vantage.data.dataset import MASK, Dataset, Record, new_record, split_name
from vantage.data.mask_codes import NAMED_CODES, MaskCode, code_by_name
from vantage.errors import InputError, abridge
from vantage.media.images import find_images

_IMAGE_FOLDERS = ("images", "leftimg8bit", "jpegimages", "frames")
_MASK_FOLDERS = ("masks", "gtfine", "segmentationclass", "labels", "annotations")
_ENDINGS = re.compile(r"_(leftimg8bit|(gtfine_|gtcoarse_)?(labelids|labeltrainids|trainids)|mask|label|l)$")
_NOT_MASKS = re.compile(r"_(gtfine|gtcoarse)_(color|instanceids|instancetrainids)$")
_AUTHORS_STEP = 8
_AUTHORS_CLASSES = 32  # as many as fit in a byte

type _Places = dict[str, tuple[Path, Path | None]]


def read(root: Path) -> Dataset | None:
    return _read_views(root) or _read_pairs(root)


def mask_stem(path: Path) -> str:
    """What a mask's name has in common with its image's."""
    return _ENDINGS.sub("", path.stem.casefold().removesuffix(".jpg").removesuffix(".png"))


def find_masks(folder: Path) -> dict[tuple[Path, str], Path]:
    """By subfolder and `mask_stem`. Of Cityscapes' files for one frame, that with label ids or else train ids."""
    found: dict[tuple[Path, str], Path] = {}
    for path in find_images(folder):
        if not _NOT_MASKS.search(path.stem.casefold()):
            other = found.setdefault((path.parent.relative_to(folder), mask_stem(path)), path)
            if other != path and not (code_by_name(path, None) and code_by_name(other, None)):
                raise InputError(f"Both {other} and {path} are masks of one image. Move one away.")
    return found


def _read_pairs(root: Path) -> Dataset | None:
    texts = itertools.chain(root.glob("labels/**/*.txt"), root.glob("*/labels/*.txt"))
    if any(path.name.casefold() not in CLASS_FILES for path in texts):  # YOLO's boxes, with masks beside them
        return None
    places, layout = _camvid_places(root), "CamVid"
    code = NAMED_CODES["camvid"] if places else None
    if not places:
        places, layout = _plain_places(root), "masks"
    masks = {split: find_masks(folder) if folder else {} for split, (_, folder) in places.items()}
    is_declared = any(_child(folder, _MASK_FOLDERS[:1]) for folder in (root, *root.glob("*/")))
    if not places or not (any(masks.values()) or is_declared):
        return None
    stated = find_code(root, *filter(None, [_child(root, _MASK_FOLDERS)])) or code
    code = next((code_by_name(path, stated) for found in masks.values() for path in found.values()), stated)
    if not code:
        raise InputError(
            f"{root} has masks but no class names. Add a classes.txt with one name a line, "
            f"or with one of: {', '.join(NAMED_CODES)}."
        )
    notes: list[str] = []
    splits: dict[str, Callable[[], list[Record]]] = {
        split: partial(_pair, images, masks[split], stated or code, layout == "CamVid", notes)
        for split, (images, _) in places.items()
    }
    return Dataset(root, layout, code.classes, range(len(code.classes)), splits, notes=notes, has_masks=True)


def _child(folder: Path, names: Sequence[str]) -> Path | None:
    children = {path.name.casefold(): path for path in folder.glob("*/")}
    return next((children[name] for name in names if name in children), None)


def _splits_in(folder: Path) -> dict[str, Path]:
    return {split: path for path in sorted(folder.glob("*/")) if (split := split_name(path.name))}


def _camvid_places(root: Path) -> _Places:
    pairs = ((split, path, _child(root, [f"{path.name.casefold()}annot"])) for split, path in _splits_in(root).items())
    return {split: (images, masks) for split, images, masks in pairs if masks}


def _plain_places(root: Path) -> _Places:
    if not (images := _child(root, _IMAGE_FOLDERS)):
        inner = ((split, _child(path, _IMAGE_FOLDERS), path) for split, path in _splits_in(root).items())
        return {split: (images, _child(path, _MASK_FOLDERS)) for split, images, path in inner if images}
    masks = _child(root, _MASK_FOLDERS)
    own = _splits_in(masks) if masks else {}
    return {split: (path, own.get(split)) for split, path in _splits_in(images).items()} or {"train": (images, masks)}


def _pair(
    images: Path, masks: dict[tuple[Path, str], Path], code: MaskCode, is_camvid: bool, notes: list[str]
) -> list[Record]:
    """A mask belongs to the image of its name in the same subfolder, or else to the only image of its name."""
    records, by_stem = [], defaultdict(list)
    for path in find_images(images):
        name = path.relative_to(images)
        records.append(new_record(path, name.as_posix(), path.stem.partition("_")[0] if is_camvid else None))
        by_stem[mask_stem(path)].append((name.parent, records[-1]))
    strangers = []
    for (folder, stem), path in masks.items():
        owners = [record for parent, record in by_stem[stem] if parent == folder] or [r for _, r in by_stem[stem]]
        if len(owners) > 1 or (owners and MASK in owners[0]):
            raise InputError(f"Cannot tell which image {path} labels. Arrange the masks as the images are.")
        if owners:
            owners[0].update(sem_seg_file_name=str(path), mask_code=code_by_name(path, code))
        else:
            strangers.append(path)
    if strangers:
        notes.append(f"{len(strangers)} masks have no image of their name in {images}: {abridge(strangers, 3)}.")
    return records


def _read_views(root: Path) -> Dataset | None:
    homes = {
        split: path for split, path in (_splits_in(root) or {"train": root}).items() if any(path.glob("view*/images"))
    }
    if not homes:
        return None
    stated = find_code(root)
    classes = stated.classes if stated else [f"class {label}" for label in range(_AUTHORS_CLASSES)]
    values = {value * _AUTHORS_STEP: label for value, label in stated.values.items()} if stated else {}
    code = MaskCode(tuple(classes), values, {}) if stated else MaskCode.numbered(classes, step=_AUTHORS_STEP)
    splits: dict[str, Callable[[], list[Record]]] = {
        split: partial(_views, root, home, code) for split, home in homes.items()
    }
    return Dataset(root, "ViewSeg", classes, range(len(classes)), splits, has_masks=True)


def _views(root: Path, home: Path, code: MaskCode) -> list[Record]:
    """`view{k}/images/pic{n}.png` is climb n at pose k."""
    records = []
    for path in sorted(home.glob("view*/images/pic*")):
        if match := re.fullmatch(r"view(\d+)/images/pic(\d+)\.\w+", path.relative_to(home).as_posix()):
            group = (home.relative_to(root) / f"pic{match[2]}").as_posix()
            records.append(new_record(path, path.relative_to(home).as_posix(), group, pose=float(match[1])))
            if (mask := path.parents[1] / "ground_truths" / f"seg{match[2]}.png").is_file():
                records[-1].update(sem_seg_file_name=str(mask), mask_code=code)
    return records
