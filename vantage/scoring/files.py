"""Score anyone's results against a dataset folder, with no images and no model: the work of `ndft score`."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from vantage.data.classes import ClassMap
from vantage.data.dataset import LOST_LABELS, Dataset, Record
from vantage.data.folder import open_dataset
from vantage.data.names import FrameIndex
from vantage.data.nuisances import define_nuisances
from vantage.data.provenance import TrainedOn
from vantage.errors import InputError, abridge
from vantage.scoring.boxes import BoxTable, Truth
from vantage.scoring.numbering import ResultClasses
from vantage.scoring.protocols import named_protocol
from vantage.scoring.results import DETECTIONS, CocoResults, config_beside, trained_on_beside
from vantage.scoring.submissions import SUBMISSIONS
from vantage.scoring.summary import Scored, score
from vantage.scoring.yolo_results import is_yolo_results, read_yolo_results
from vantage.tables import read_table


@dataclass(frozen=True)
class FileScores:
    """`results` has "split" and "warnings" too. Tracks have no `scored`."""

    results: dict[str, Any]
    scored: Scored | None = None


def score_files(root: Path, results: Path, *more: Any, **options: Any) -> dict[str, Any]:
    return file_scores(root, results, *more, **options).results


def file_scores(
    root: Path,
    results: Path,
    split: str | None = None,
    protocol: str | None = None,
    classes: ClassMap | None = None,
    nuisances: Mapping[str, Any] | None = None,
    result_ids: str = "",
) -> FileScores:
    """A run's results are scored with its merges, nuisances and protocol.

    Args:
        results: COCO results JSON, the benchmark's or YOLO's text files, or the output of `predict` or of a run.
        split: by default the run's, the benchmark's own, or val; failing that, the first that the results are for.
        nuisances: as the config's NUISANCES.
        result_ids: for results that do not name their classes: from-0, from-1, dataset, or a list such as 1=person.
    """
    if not results.exists():
        raise InputError(f"{results} does not exist.")
    candidates = () if protocol == "mot" else (results, results / DETECTIONS, results / "inference" / DETECTIONS)
    path = next((path for path in candidates if path.is_file() and path.suffix.lower() != ".txt"), None)
    document, run, warnings = path and CocoResults(path), config_beside(path or results), list[str]()
    own, test = run.get("DATASETS", {}), run.get("TEST", {})
    named = document.classes if document else ResultClasses(results, [], own.get("CLASSES") or {})
    merges = partial(named.merges_for, stated=classes)
    dataset = open_dataset(root, merges, own.get("GROUP_BY", ""), for_tracking=protocol == "mot", warn=warnings.append)
    dataset = replace(dataset, nuisances=define_nuisances(dataset.nuisances, run.get("NUISANCES") or {}))
    splits = _likely_splits(dataset, split, own.get("TEST") or ())
    if not any(dataset.records(name) for name in splits):
        raise InputError(f"{dataset.root} has no annotated images.")
    if protocol == "mot":
        return FileScores(_score_tracks(dataset, splits, results, nuisances or {}, warnings))
    is_yolo = False
    if document:
        split, found = _locate(dataset, splits, document, warnings)
    else:
        is_yolo = is_yolo_results(results)
        split, found = (read_yolo_results if is_yolo else _read_submission)(dataset, splits, results, warnings)
        numbers, labels = np.unique(found.label, return_inverse=True)
        found, named = replace(found, label=labels), replace(named, keys=[(id_, None) for id_ in numbers.tolist()])
    records = dataset.records(split)
    if lost := [record["file_name"] for record in records if LOST_LABELS in record]:
        raise InputError(f"These images cannot be read, and their labels need their size: {abridge(lost, 3)}.")
    truth, ids = Truth.from_records(records, len(dataset.classes)), result_ids or ("dataset" if run else "")
    found = named.relabel(found, truth, dataset.lookup, warnings.append, ids, classes, is_yolo)
    warnings += trained_on_beside(path or results).leaks(records)
    warnings += filter(None, [dataset.incomplete(split)])
    rules = named_protocol(protocol or test.get("PROTOCOL") or dataset.protocol, test.get("DETECTIONS_PER_IMAGE", 0))
    scores = score(records, found, dataset.classes, dataset.fitted_nuisances(nuisances or {}, split), rules)
    return FileScores(scores.results() | {"split": split, "warnings": warnings}, scores)


def _likely_splits(dataset: Dataset, stated: str | None, scored_by_run: Sequence[str]) -> list[str]:
    if stated:
        return [dataset.require(stated)]
    own = [re.split("[:_]", name)[-1] for name in scored_by_run]
    preferred = (*own, dataset.official.split if dataset.official else "val", "val", "test", *dataset.splits)
    return [name for name in dict.fromkeys(preferred) if name in dataset.splits]


def _unseen_frames(folder: Path, records: Sequence[Record], root: Path) -> list[str]:
    """A warning if `ndft predict` left frames out: it was stopped, skipped a file, or had --stride."""
    if not (index := folder / "frames.csv").is_file():
        return []
    table = read_table(index, lambda names: {"file", "frame"} <= set(names), "`file` and `frame` columns")
    if (stride := math.gcd(*(int(number) - 1 for number in table.numbers("frame") if number))) > 1:
        return [f"{folder} has one frame in {stride}. The objects of the others count as missed."]
    finder = FrameIndex([record["file_name"] for record in records], str(root))
    seen = {frame for name in set(table.texts("file")) for frame in finder.images(name or "")}
    text = f"{folder} is for {len(seen)} of the {len(records)} images. The objects of the others count as missed."
    return [text] if 0 < len(seen) < len(records) else []


def _score_tracks(
    dataset: Dataset, splits: list[str], results: Path, nuisances: Mapping[str, Any], warnings: list[str]
) -> dict[str, Any]:
    from vantage.scoring import mot  # its library is slow to import

    paths = mot.find_results(results)
    for split in splits:
        records = dataset.records(split)
        if any(name.casefold() in paths for name in mot.sequences(records)):
            warnings += [*_unseen_frames(results, records, dataset.root), *TrainedOn.read(results).leaks(records)]
            warnings += filter(None, [dataset.incomplete(split)])
            scores = mot.score_tracks(records, paths, dataset.fitted_nuisances(nuisances, split), warnings.append)
            return scores | {"split": split, "warnings": warnings}
    example = next(iter(mot.sequences(dataset.records(splits[0]))), "NAME")
    raise InputError(f"{results} has no file for {' or '.join(splits)}, such as {example}.txt.")


def _locate(dataset: Dataset, splits: list[str], results: CocoResults, warnings: list[str]) -> tuple[str, BoxTable]:
    path = results.path
    for split in splits:
        records = dataset.records(split)
        detections, covered, strangers = results.locate(records, dataset.root)
        if covered or not strangers:
            # Each split may count its images from 1, in their ids or in their names.
            may_be_test = split == "val" and "test" in splits and covered and not config_beside(path)
            if may_be_test and len(results.locate(dataset.records("test"), dataset.root)[1]) >= len(covered):
                raise InputError(f"The images of {path} fit both val and test. Say which with --split.")
            if strangers:
                warnings.append(
                    f"{path}: {len(strangers)} images are not in {split}, and are left out: {abridge(strangers, 3)}."
                )
            # A detector that ran on a whole split finds something in nearly every frame that holds something.
            if unseen := _unseen_frames(path.parent, records, dataset.root) if path.name == DETECTIONS else []:
                warnings += unseen
            elif len(covered) < sum(bool(record["annotations"]) for record in records) / 2:
                warnings.append(
                    f"{path} has detections in only {len(covered)} of {len(records)} images. Is it incomplete?"
                )
            return split, detections
    raise InputError(f"{path} names no image of {' or '.join(splits)} in {dataset.root}: {abridge(strangers, 3)}.")


def _read_submission(dataset: Dataset, splits: list[str], results: Path, warnings: list[str]) -> tuple[str, BoxTable]:
    if not (submission := SUBMISSIONS.get(dataset.layout)):
        raise InputError(
            f"Results for a {dataset.layout} dataset are COCO results JSON or YOLO's text files. "
            f"{results} has no {DETECTIONS}, and no rows of a class number and five shares from 0 to 1."
        )
    given = [results] if results.is_file() else sorted(results.glob("[!.]*.txt", case_sensitive=False))
    paths = {path.stem.casefold(): path for path in given}
    for split in splits:
        files = submission.files(dataset.records(split))
        if present := [name for name in files if name.casefold() in paths]:
            if missing := [f"{name}.txt" for name in files if name.casefold() not in paths]:
                warnings.append(f"{results} is incomplete. The objects of {abridge(missing, 3)} count as missed.")
            if len(paths) > len(present):
                warnings.append(f"{results}: {len(paths) - len(present)} files are not for {split}, and are left out.")
            rows = [submission.read(paths[name.casefold()], files[name]) for name in present]
            return split, BoxTable.concatenate(rows)
    raise InputError(f"{results} has no file for {' or '.join(splits)}, such as {next(iter(files), 'NAME')}.txt.")
