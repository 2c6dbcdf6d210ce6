"""A training split as chains of frames, each of which starts at a labelled one."""

import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vantage.data.dataset import MASK, Record
from vantage.data.sequences import has_poses

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Chain:
    """Frames that follow on from a labelled one, in either direction of time."""

    start: Record
    frames: list[Record]


def withhold_aerial_masks(climbs: Sequence[list[Record]], keep: int) -> list[list[Record]]:
    """Where every pose of a climb has a mask, it is a benchmark's: only those of its first pose stay.

    Args:
        keep: this many aerial masks stay too, spread over the climbs and the upper half of their poses.
    """
    whole = [frames for frames in climbs if has_poses(frames) and all(MASK in record for record in frames)]
    aerial = [[r for r in frames if r["conditions"]["pose"] > frames[0]["conditions"]["pose"]] for frames in whole]
    aerial = [frames for frames in aerial if frames]
    withheld = {id(record) for frames in aerial for record in frames}
    for turn, place in enumerate(np.linspace(0, len(aerial), keep * bool(aerial), endpoint=False)):
        frames = aerial[int(place)]
        withheld.discard(id(frames[-1 - int(turn * 0.618 % 1 * len(frames) / 2)]))
    if withheld:
        logger.info("%d aerial masks are withheld from training. VIEWSEG.LABELS all would use them.", len(withheld))
    return [[_without_mask(record) if id(record) in withheld else record for record in frames] for frames in climbs]


def chains(frames: Sequence[Record]) -> list[Chain]:
    """Each unlabelled frame of a sequence follows on from the nearest labelled one."""
    starts = np.flatnonzero([MASK in record for record in frames]).tolist()
    borders = [0, *((a + b) // 2 + 1 for a, b in itertools.pairwise(starts)), len(frames)]
    found = []
    for start, first, end in zip(starts, borders, borders[1:], strict=False):
        found += [Chain(frames[start], list(part)) for part in (frames[start + 1 : end], frames[first:start][::-1])]
    return [chain for chain in found if chain.frames]


def _without_mask(record: Record) -> Record:
    return {key: value for key, value in record.items() if key != MASK}
