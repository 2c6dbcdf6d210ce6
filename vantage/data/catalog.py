"""Datasets by name, in Detectron2's catalogs.

A name in DATASETS.TRAIN or DATASETS.TEST is one that the user registered, `FOLDER:SPLIT`, or a
benchmark's `<name>_<split>` under $DETECTRON2_DATASETS.
"""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from detectron2.config import CfgNode
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.structures import BoxMode

from vantage.data.annotations import Annotations
from vantage.data.dataset import ClassLookup, Dataset, Record, datasets_home, labelled_size, new_record
from vantage.data.folder import open_dataset
from vantage.data.nuisances import DEFAULT_NUISANCES, Nuisance, define_nuisances
from vantage.errors import InputError, abridge, suggest
from vantage.masks.codes import MaskCode
from vantage.masks.pictures import UNLABELLED
from vantage.media.images import verify_image
from vantage.telemetry.conditions import parse_many

logger = logging.getLogger(__name__)

_BENCHMARKS = {
    "uavdt": (
        "UAVDT",
        "Get UAV-benchmark-M (frames), UAV-benchmark-MOTD_v1.0 (boxes) and M_attr (conditions) from\n"
        "https://sites.google.com/view/grli-uavdt and unpack all three there.",
    ),
    "visdrone": (
        "VisDrone",
        "Get VisDrone2019-DET-train and VisDrone2019-DET-val from\n"
        "https://github.com/VisDrone/VisDrone-Dataset and unpack both there.",
    ),
    "hit_uav": (
        "hit-uav",
        "`vantage download hit-uav` puts it there.",
    ),
}


def register_datasets(cfg: CfgNode, names: Sequence[str]) -> None:
    """Put each name in the catalogs. Folders are opened anew, so nothing is stale."""
    opened: dict[Path, Dataset] = {}
    for name in names:
        if name in DatasetCatalog:
            if not MetadataCatalog.get(name).get("layout"):
                continue
            DatasetCatalog.remove(name)
            MetadataCatalog.remove(name)
        root, split = _locate(name)
        if root not in opened:
            opened[root] = open_dataset(root, cfg.DATASETS.CLASSES, cfg.DATASETS.GROUP_BY)
        dataset = opened[root]
        DatasetCatalog.register(name, dataset.splits[dataset.require(split)])
        MetadataCatalog.get(name).set(
            **{"stuff_classes" if dataset.has_masks else "thing_classes": list(dataset.classes)},
            thing_dataset_id_to_contiguous_id={id_: index for index, id_ in enumerate(dataset.category_ids)},
            nuisances=dataset.nuisances,
            protocol=dataset.protocol,
            layout=dataset.layout,
            lookup=dataset.lookup,
            merges=cfg.DATASETS.CLASSES,
            incomplete=partial(dataset.incomplete, split),
        )


def load_records(name: str) -> list[Record]:
    """A registered dataset's records, in the form that `vantage.data.dataset` describes."""
    records: list[Record] = DatasetCatalog.get(name)
    metadata = MetadataCatalog.get(name)
    if not records:
        raise InputError(f"Dataset {name} has no images.")
    if metadata.get("layout"):
        return records
    code = MaskCode.numbered(metadata.get("stuff_classes", ()), [metadata.get("ignore_label", UNLABELLED)])
    conditions = parse_many([record.get("conditions") or {} for record in records], f"The conditions of {name}")
    return [
        {"mask_code": code} | _complete(record, index, len(class_names(name))) | {"conditions": conditions[index]}
        for index, record in enumerate(records)
    ]


def class_names(name: str) -> list[str]:
    metadata = MetadataCatalog.get(name)
    if not (classes := metadata.get("thing_classes") or metadata.get("stuff_classes")):
        raise InputError(f"Dataset {name} is registered without the metadata thing_classes or stuff_classes.")
    return list(classes)


def training_classes(cfg: CfgNode) -> list[str]:
    first, *others = cfg.DATASETS.TRAIN
    for name in others:
        if class_names(name) != class_names(first):
            raise InputError(f"{first} and {name} have different classes. Make them agree with DATASETS.CLASSES.")
    return class_names(first)


def category_ids(name: str) -> list[int]:
    """Each class's id in the dataset's own files."""
    metadata = MetadataCatalog.get(name)
    labels = metadata.get("thing_dataset_id_to_contiguous_id")
    return sorted(labels, key=labels.get) if labels else list(range(len(class_names(name))))


def class_lookup(name: str) -> ClassLookup:
    own = Dataset(Path(), "", class_names(name), category_ids(name), {})
    return MetadataCatalog.get(name).get("lookup", own.lookup)


def dataset_nuisances(cfg: CfgNode, name: str) -> list[Nuisance]:
    return define_nuisances(MetadataCatalog.get(name).get("nuisances", DEFAULT_NUISANCES), cfg.NUISANCES)


def usable_records(name: str, strictly: bool) -> list[Record]:
    """The records whose image's header can be read. Strictly, all must be: fail now, not hours into a run."""
    records, usable, faults = load_records(name), [], []
    for record in records:
        try:
            verify_image(record["file_name"], labelled_size(record), decode=False)
            usable.append(record)
        except InputError as error:
            faults.append(error)
    if faults:
        text = f"{len(faults)} of the {len(records)} images of {name} cannot be used. {abridge(faults, 2)}"
        if strictly or len(faults) > len(usable):
            raise InputError(text)
        logger.warning(text)
    return usable


def _locate(name: str) -> tuple[Path, str]:
    folder, colon, split = name.rpartition(":")
    if colon:
        return Path(folder), split
    benchmark, _, split = name.rpartition("_")
    if benchmark not in _BENCHMARKS:
        known = [f"{benchmark}_{split}" for benchmark in _BENCHMARKS for split in ("train", "val", "test")]
        raise InputError(f"No dataset is registered as '{name}'.{suggest(name, [*known, *DatasetCatalog.list()])}")
    folder, advice = _BENCHMARKS[benchmark]
    root = datasets_home() / folder
    if not root.is_dir() or not any(root.iterdir()):
        raise InputError(
            f"{folder} is not in {root.absolute()}.\n{advice}\n"
            "Or set DETECTRON2_DATASETS to the folder above it, or pass --dataset DIR to use other data."
        )
    return root, split


def _complete(record: Record, index: int, class_count: int) -> Record:
    """Detectron2's own check of class ids fails on NumPy 2 and is skipped silently, so it is made here."""
    boxes = []
    for box in record.get("annotations", ()):
        if not 0 <= box["category_id"] < class_count:
            raise InputError(f"{record['file_name']}: category_id {box['category_id']} is not in 0..{class_count - 1}.")
        xywh = BoxMode.convert(list(map(float, box["bbox"])), box["bbox_mode"], BoxMode.XYWH_ABS)
        boxes.append(box | {"bbox": xywh})
    return new_record(record["file_name"], index) | record | {"annotations": Annotations.from_dicts(boxes)}
