"""A score under hundreds of resamples of the groups, at little more than the cost of one."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from vantage.data.dataset import Record
from vantage.scoring.boxes import Floats, Ints
from vantage.scoring.intervals import resample_groups
from vantage.scoring.table import FALSE_ALARM, HIT, MatchTable

_STEPS = 100


def resampled_scores(
    table: MatchTable, members: Ints, records: Sequence[Record], metric: str, among_all: bool = False
) -> tuple[Floats, int]:
    """The subset's score in each resample of its groups, and how many of those hold an object.

    A class's ranked detections are cut into at most 100 steps, and counted by group and step. That is
    coarser than `reduce`, and serves only to measure the spread.

    Args:
        members: 1 for each frame of the subset.
        among_all: draw from all the records' groups, so that the resamples of two subsets are pairs.
    """
    frames, place = np.flatnonzero(members), np.zeros(len(members), np.int64)
    pool = np.arange(len(members)) if among_all else frames
    place[pool], drawn = resample_groups([records[frame] for frame in pool.tolist()])
    groups, levels = drawn.shape[1], table.protocol.levels(metric)
    objects = np.zeros((groups, table.objects.shape[1]))
    np.add.at(objects, place[frames], table.objects[frames])
    totals = drawn @ objects

    areas = np.zeros_like(totals)
    for label in np.flatnonzero(objects.any(axis=0)):
        rows = np.flatnonzero((table.detections.label == label) & (members[table.detections.frame] > 0))
        owners = place[table.detections.frame[rows]]
        for outcomes in table.outcomes[levels][:, rows]:
            hits = np.flatnonzero(outcomes == HIT)
            ends = hits[::-1][:: len(hits) // _STEPS + 1][::-1]
            steps = np.searchsorted(ends, np.arange(len(rows)))
            found, wrong = (
                drawn @ csr_array((np.ones(len(own), "f4"), (owners[own], steps[own])), (groups, len(ends)))
                for own in (np.flatnonzero((outcomes == kind) & (steps < len(ends))) for kind in (HIT, FALSE_ALARM))
            )
            precision = found.cumsum(axis=1) / np.maximum((found + wrong).cumsum(axis=1), 1)
            envelope = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
            areas[:, label] += (found * envelope).sum(axis=1) / np.maximum(totals[:, label], 1) / len(levels)

    weights = np.sign(totals)
    if table.protocol.weights_by_images:
        images = np.zeros_like(objects)
        np.add.at(images, place[frames], table.objects[frames] > 0)
        weights = drawn @ images
    with np.errstate(invalid="ignore"):  # a resample may hold no object
        return 100 * (areas * weights).sum(axis=1) / weights.sum(axis=1), int(objects.any(axis=1).sum())
