"""Score anyone's results against a dataset folder, with no images and no model: the work of `ndft score`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ndft.scoring.boxes import BoxTable
from ndft.scoring.protocols import PROTOCOLS
from ndft.scoring.results import DETECTIONS, CocoResults
from ndft.scoring.submissions import SUBMISSIONS
from ndft.scoring.summary import score
from vantage.data.classes import ClassMap
from vantage.data.dataset import LOST_LABELS, Dataset
from vantage.data.folder import open_dataset
from vantage.errors import InputError, abridge
from vantage.tables import read_table


def score_files(
    root: Path,
    results: Path,
    split: str | None = None,
    protocol: str | None = None,
    classes: ClassMap | None = None,
    nuisances: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """The scores, with "split" and "warnings".

    Args:
        results: COCO results JSON, a folder in the benchmark's format, or the output of `ndft predict` or of a run.
        split: by default the benchmark's own, or val; failing that, the first that the results are for.
        nuisances: as the config's NUISANCES.
    """
    warnings: list[str] = []
    dataset = open_dataset(root, classes, for_tracking=protocol == "mot", warn=warnings.append)
    preferred = (dataset.official.split if dataset.official else "val", "val", "test", *dataset.splits)
    splits = (
        [dataset.require(split)] if split else [name for name in dict.fromkeys(preferred) if name in dataset.splits]
    )
    if not results.exists():
        raise InputError(f"{results} does not exist.")
    if not any(dataset.records(name) for name in splits):
        raise InputError(f"{dataset.root} has no annotated images.")
    if (index := results / "frames.csv").is_file():
        numbers = read_table(index, lambda names: "frame" in names, "a `frame` column").numbers("frame")[:2]
        if numbers[1:] and (stride := (numbers[1] or 0) - (numbers[0] or 0)) > 1:
            warnings.append(f"{results} has one frame in {stride:g}. The objects of the others count as missed.")
    if protocol == "mot":
        return _score_tracks(dataset, splits, results, nuisances or {}, warnings)
    candidates = (results, results / DETECTIONS, results / "inference" / DETECTIONS)
    if document := next((path for path in candidates if path.is_file() and path.suffix.lower() != ".txt"), None):
        split, detections = _read_json(dataset, splits, document, warnings)
    else:
        split, detections = _read_submission(dataset, splits, results, warnings)
    if lost := [record["file_name"] for record in dataset.records(split) if LOST_LABELS in record]:
        raise InputError(f"These images cannot be read, and their labels need their size: {abridge(lost, 3)}.")
    warnings += filter(None, [dataset.incomplete(split)])
    fitted = dataset.fitted_nuisances(nuisances or {}, split)
    scores = score(dataset.records(split), detections, dataset.classes, fitted, PROTOCOLS[protocol or dataset.protocol])
    return scores.results() | {"split": split, "warnings": warnings}


def _score_tracks(
    dataset: Dataset, splits: list[str], results: Path, nuisances: Mapping[str, Any], warnings: list[str]
) -> dict[str, Any]:
    from ndft.scoring import mot  # its library is slow to import

    paths = mot.find_results(results)
    for split in splits:
        records = dataset.records(split)
        if any(name.casefold() in paths for name in mot.sequences(records)):
            warnings += filter(None, [dataset.incomplete(split)])
            scores = mot.score_tracks(records, paths, dataset.fitted_nuisances(nuisances, split), warnings.append)
            return scores | {"split": split, "warnings": warnings}
    example = next(iter(mot.sequences(dataset.records(splits[0]))), "NAME")
    raise InputError(f"{results} has no file for {' or '.join(splits)}, such as {example}.txt.")


def _read_json(dataset: Dataset, splits: list[str], path: Path, warnings: list[str]) -> tuple[str, BoxTable]:
    results = CocoResults(path, dataset.labels_by_id)
    for split in splits:
        records = dataset.records(split)
        detections, covered, strangers = results.locate(records, dataset.root)
        if covered or not strangers:
            # Each COCO file may count its images from 1.
            may_be_test = split == "val" and "test" in splits and covered and not results.names_files
            if may_be_test and len(results.locate(dataset.records("test"), dataset.root)[1]) >= len(covered):
                raise InputError(f"The image ids of {path} fit both val and test. Say which with --split.")
            if strangers:
                warnings.append(
                    f"{path}: {len(strangers)} images are not in {split}, and are left out: {abridge(strangers, 3)}."
                )
            # A detector that ran on a whole split finds something in nearly every frame that holds something.
            if len(covered) < sum(bool(record["annotations"]) for record in records) / 2:
                warnings.append(
                    f"{path} has detections in only {len(covered)} of {len(records)} images. Is it incomplete?"
                )
            return split, detections
    raise InputError(f"{path} names no image of {' or '.join(splits)} in {dataset.root}: {abridge(strangers, 3)}.")


def _read_submission(dataset: Dataset, splits: list[str], results: Path, warnings: list[str]) -> tuple[str, BoxTable]:
    if not (submission := SUBMISSIONS.get(dataset.layout)):
        raise InputError(
            f"Results for a {dataset.layout} dataset are COCO results JSON, and {results} has no {DETECTIONS}."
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
            rows = [submission.read(paths[name.casefold()], files[name], dataset.labels_by_id) for name in present]
            return split, BoxTable.concatenate(rows)
    raise InputError(f"{results} has no file for {' or '.join(splits)}, such as {next(iter(files), 'NAME')}.txt.")
