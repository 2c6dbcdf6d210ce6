"""Run a pipeline over a registered dataset, as `predict` would run its folders."""

import itertools
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
from detectron2.utils import comm

from ndft.evaluator import ConditionEvaluator
from vantage.data.catalog import class_names
from vantage.data.classes import match_classes
from vantage.data.dataset import Record, labelled_size
from vantage.detect.pipeline import ClipPipeline, Pipeline
from vantage.engine.batches import prefetch
from vantage.errors import InputError
from vantage.geometry.samples import Sample, gathered
from vantage.media.images import Pixels, natural, read_image
from vantage.terminal import name_fault, track

_MOST_NOTES = 3
_SMALL_FOLDER = 12


def run_dataset(pipeline: Pipeline, dataset: str, evaluator: ConditionEvaluator, workers: int = 0) -> list[str]:
    """Each rank gives the evaluator its share of the frames. Returns what is to be said of the scales chosen."""
    labels = np.array(match_classes(pipeline.classes, class_names(dataset)))
    if (labels < 0).any():
        pipeline = pipeline.keeping([name for name, label in zip(pipeline.classes, labels, strict=True) if label >= 0])
    counts = Counter(os.path.dirname(record["file_name"]) for record in evaluator.records)

    def folder_of(record: Record) -> str:
        """In a dataset of many small folders, a search in each would take longer than the scoring."""
        folder = os.path.dirname(record["file_name"])
        return os.path.dirname(folder) if counts[folder] < _SMALL_FOLDER < len(counts) else folder

    folders: dict[str, list[Record]] = defaultdict(list)
    for record in sorted(evaluator.records, key=lambda record: natural(record["file_name"])):
        folders[folder_of(record)].append(record)
    clips = {
        folder: ClipPipeline(pipeline, os.path.basename(folder), _samples(own), are_stills=True, is_quiet=True)
        for folder, own in folders.items()
    }
    records = evaluator.records[comm.get_rank() :: comm.get_world_size()]
    images = prefetch(partial(_read_frame, records), range(len(records)), workers)

    def readable() -> Iterator[tuple[Record, Pixels]]:
        for record, image in track(zip(records, images, strict=True), "scoring", len(records)):
            if isinstance(image, str):
                evaluator.faults.append(name_fault(record["file_name"], InputError(image)))
            else:
                yield record, image

    for folder, frames in itertools.groupby(readable(), lambda frame: folder_of(frame[0])):
        for batch in gathered(frames, pipeline.spec.ahead_px):
            samples = [Sample.of_image(image, record["conditions"], record["file_name"]) for record, image in batch]
            if len(batch) > 1:
                clips[folder].look_ahead(samples)
            for (record, _), sample in zip(batch, samples, strict=True):
                try:
                    found = clips[folder].detect(sample)
                except InputError as error:
                    evaluator.faults.append(name_fault(record["file_name"], error))
                    continue
                found.class_id = labels[found.class_id]
                evaluator.add(record, found)
    own_notes = [note for clip in clips.values() for note in clip.notes]
    notes = sorted({note for theirs in comm.all_gather(own_notes) for note in theirs})
    rest = [f"The scale was also taken from the pictures in {len(notes) - _MOST_NOTES} more folders."]
    return notes[:_MOST_NOTES] + rest * (len(notes) > _MOST_NOTES)


def _samples(records: Sequence[Record]) -> Iterator[Sample]:
    for record in records:
        with suppress(InputError):  # it is named when its turn comes
            yield Sample.of_file(record["file_name"], record["conditions"], labelled_size(record))


def _read_frame(records: Sequence[Record], index: int) -> Pixels | str:
    """Or why it cannot be read."""
    try:
        return read_image(records[index]["file_name"], labelled_size(records[index]))
    except InputError as error:
        return str(error)
