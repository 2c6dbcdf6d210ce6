"""Images with label maps: a plain pair of folders, Pascal VOC, CamVid, Cityscapes, and the ViewSeg authors' views."""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from vantage.data.dataset import MASK, Dataset, Record, new_record, split_name
from vantage.data.layouts import voc
from vantage.data.layouts.notes import left_out
from vantage.data.layouts.split_names import by_split, fresh_copies, read_image_sets
from vantage.data.layouts.unread import head
from vantage.errors import InputError, abridge
from vantage.masks.class_lists import CLASS_FILES, find_code
from vantage.masks.codes import NAMED_CODES, MaskCode, code_by_name
from vantage.media.images import find_images

_IMAGE_FOLDERS = ("images", "leftimg8bit", "jpegimages", "frames")
_MASK_FOLDERS = ("masks", "gtfine", "segmentationclass", "labels", "annotations")
_ENDINGS = re.compile(r"_(leftimg8bit|(gtfine_|gtcoarse_)?(labelids|labeltrainids|trainids)|mask|label|l)$")
_NOT_MASKS = re.compile(r"_(gtfine|gtcoarse)_(color|instanceids|instancetrainids)$")
_AUTHORS_STEP = 8
_AUTHORS_CLASSES = 32  # as many as fit in a byte

type _Places = dict[str, list[tuple[Path, Path | None]]]  # each split's folders of images, with those of their masks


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
    subsets = {} if places else by_split(read_image_sets(root, "Segmentation"))
    is_listed = bool(subsets)
    if not places:
        places, layout = _plain_places(root, is_listed), "masks"
    masks = {folder: find_masks(folder) if folder else {} for pairs in places.values() for _, folder in pairs}
    is_declared = any(_child(folder, _MASK_FOLDERS[:1]) for folder in (root, *root.glob("*/")))
    if not places or not (any(masks.values()) or is_declared):
        return None
    has_boxes = any("<bndbox>" in head(path) for path in voc.find_annotations(root))
    if has_boxes and not any(masks.values()):
        return None
    stated = find_code(root, *filter(None, [_child(root, _MASK_FOLDERS)])) or code
    code = next((code_by_name(path, stated) for found in masks.values() for path in found.values()), stated)
    if not code:
        if has_boxes:
            return None
        raise InputError(
            f"{root} has masks but no class names. Add a classes.txt with one name a line, "
            f"or with one of: {', '.join(NAMED_CODES)}."
        )
    notes = [f"{root} is read as masks. To read its Pascal VOC boxes instead, move the masks away."] * has_boxes
    notes += _unplaced(root, places)

    def paired(split: str) -> list[Record]:
        own = [
            _pair(images, masks[folder], stated or code, layout == "CamVid", notes) for images, folder in places[split]
        ]
        for (images, _), records in zip(places[split], own, strict=True) if len(own) > 1 else ():
            for record in records:
                record["image_id"] = f"{images.relative_to(root).as_posix()}/{record['image_id']}"
        return list(itertools.chain.from_iterable(own))

    splits: dict[str, Callable[[], list[Record]]] = {split: partial(paired, split) for split in places}
    top = _child(root, _IMAGE_FOLDERS)
    if top and top in dict(places.get("train", ())) and (is_listed or _splits_in(top)):
        # One folder of masks serves every split.
        records = paired("train")
        by_folder = (((Path(one["image_id"]).parent.parts or ["default"])[0], one) for one in records)
        members = _listed(subsets, records, notes) if is_listed else by_split(by_folder)
        splits = {split: partial(fresh_copies, own) for split, own in members.items()} or splits
    return Dataset(root, layout, code.classes, range(len(code.classes)), splits, notes=notes, has_masks=True)


def _listed(subsets: dict[str, list[list[str]]], records: list[Record], notes: list[str]) -> dict[str, list[Record]]:
    """The splits of ImageSets/Segmentation. Where train is the only one, frames without a mask need no line."""
    keys = [{os.path.splitext(record["image_id"])[0], record["image_id"]} for record in records]
    names = {split: set().union(*lists) for split, lists in subsets.items()}
    is_lone = list(subsets) == ["train"]
    members = {
        split: [one for one, key in zip(records, keys, strict=True) if key & own or (is_lone and MASK not in one)]
        for split, own in names.items()
    }
    used = {record["file_name"] for own in members.values() for record in own}
    absent = set().union(*names.values()).difference(*keys)
    unlisted = {record["file_name"] for record in records} - used
    notes += left_out("names in ImageSets/Segmentation", "no image has them", absent)
    notes += left_out("images", "no list in ImageSets/Segmentation names them", unlisted)
    return members


def _unplaced(root: Path, places: _Places) -> list[str]:
    """Notes on the files beside the splits' folders."""
    notes = []
    for side, (kind, names) in enumerate({"images": _IMAGE_FOLDERS, "masks": _MASK_FOLDERS}.items()):
        read = {pair[side] for pairs in places.values() for pair in pairs}
        if (top := _child(root, names)) and top not in read:
            others = [path for path in find_images(top) if read.isdisjoint(path.parents)]
            notes += left_out(kind, "they are in no split", others)
    return notes


def _child(folder: Path, names: Sequence[str]) -> Path | None:
    children = {path.name.casefold(): path for path in folder.glob("*/")}
    return next((children[name] for name in names if name in children), None)


def _splits_in(folder: Path) -> dict[str, Path]:
    return {split: path for path in sorted(folder.glob("*/")) if (split := split_name(path.name))}


def _camvid_places(root: Path) -> _Places:
    pairs = ((path, _child(root, [f"{path.name.casefold()}annot"])) for path in sorted(root.glob("*/")))
    return by_split((images.name, (images, masks)) for images, masks in pairs if masks)


def _plain_places(root: Path, is_listed: bool) -> _Places:
    """Beside a train, val or test folder, any other that has masks is a split of its own name."""
    images, masks = _child(root, _IMAGE_FOLDERS), _child(root, _MASK_FOLDERS)
    if not images:
        inner = ((path, _child(path, _IMAGE_FOLDERS)) for path in sorted(root.glob("[!.]*/")))
        found = [(path.name, (own, _child(path, _MASK_FOLDERS))) for path, own in inner if own]
    elif is_listed or not _splits_in(images) or (masks and not _splits_in(masks)):
        return {"train": [(images, masks)]}
    else:
        found = [(path.name, (path, masks and _partner(path, masks))) for path in sorted(images.glob("[!.]*/"))]
    if not any(split_name(name) for name, _ in found):
        return {}
    return by_split((name, pair) for name, pair in found if split_name(name) or pair[1])


def _partner(images: Path, masks: Path) -> Path | None:
    """The folder of masks with this one's name, or with another word for its split that no folder of images has."""
    alike = _splits_in(masks).get(split_name(images.name) or "")
    is_free = alike and not _child(images.parent, [alike.name.casefold()])
    return _child(masks, [images.name.casefold()]) or (alike if is_free else None)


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
