"""The labels that each stage of training draws on. They are written into the run folder, where a resume finds them."""

import itertools
import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from detectron2.config import CfgNode
from detectron2.utils import comm
from numpy.typing import NDArray

from vantage.curation.mask_checks import mask_warnings
from vantage.data.classes import require_known
from vantage.data.dataset import MASK, Record
from vantage.data.sequences import sequences
from vantage.errors import InputError, choose
from vantage.masks.codes import MaskCode
from vantage.masks.pictures import UNLABELLED, write_mask
from vantage.media.images import Pixels
from vantage.telemetry.conditions import Conditions
from vantage.terminal import Progress, track
from viewseg.labels.belief import Belief
from viewseg.labels.completion import Completion
from viewseg.labels.flow import ESTIMATORS, find_motion, pick_keyframes
from viewseg.labels.sequences import Chain, chains, withhold_aerial_masks
from viewseg.records import read_frame, read_labelled
from viewseg.segmenter import Segmenter

logger = logging.getLogger(__name__)

type Opinion = Callable[[Pixels, Conditions], NDArray[np.float32]]

PROTOCOLS = ("chained", "street", "one-step", "all")
_SURE = 0.55  # any stricter, and thin things lose their labels while what is around them keeps its own
_FEW_FRAMES = 32  # a chain that is no longer than this needs no keyframes


class TrainingLabels:
    """
    Attributes:
        given: the frames whose own masks may be trained on.
        chains: the frames that get their labels from those.
    """

    def __init__(self, cfg: CfgNode, records: Sequence[Record], teacher: Segmenter | None = None) -> None:
        protocol = choose("VIEWSEG.LABELS", cfg.VIEWSEG.LABELS, {name: name for name in PROTOCOLS})
        self._cfg, self._estimator = cfg, choose("VIEWSEG.FLOW", cfg.VIEWSEG.FLOW, ESTIMATORS)
        self._folder, self._code = Path(cfg.OUTPUT_DIR) / "labels", MaskCode.numbered(cfg.MODEL.CLASS_NAMES)
        whole = sequences(records)
        self._teacher, self._taught = teacher, []
        for index, frames in enumerate(whole):
            if teacher and not any(MASK in record for record in frames):
                frames[0] = self._written(frames[0], f"street/{index:04}")
                self._taught.append(frames[0])
        if teacher:
            require_known(teacher.classes, self._code.classes, "the training split", "The teacher")
        allowed = whole if protocol == "all" else withhold_aerial_masks(whole, cfg.VIEWSEG.AERIAL_FRAMES)
        self.given = [record for frames in allowed for record in frames if MASK in record]
        self.chains = [] if protocol == "street" else [chain for frames in allowed for chain in chains(frames)]
        if protocol == "one-step":
            pairs = (pair for frames in whole for pair in itertools.pairwise(frames) if MASK in pair[0])
            given = {record["file_name"] for record in self.given}
            self.chains = [Chain(before, [after]) for before, after in pairs if after["file_name"] not in given]
        self._is_thinned = False
        self._check(allowed)

    def _check(self, allowed: Sequence[list[Record]]) -> None:
        """Fail now, not in mid-run."""
        pixels = np.zeros(256, np.int64)
        for record in self.given if not self._taught else ():
            pixels += np.bincount(read_labelled(record)[1].ravel(), minlength=256)
        warnings = list(mask_warnings([record for frames in allowed for record in frames], pixels, self._code.classes))
        if not self._taught and np.count_nonzero(pixels[:UNLABELLED]) < 2:
            raise InputError(" ".join(["The training masks hold fewer than two classes.", *warnings]))
        for warning in warnings:
            logger.warning(warning)

    def ask_teacher(self) -> None:
        """Label the first frame of each sequence that has no mask."""
        for record in self._taught[comm.get_rank() :: comm.get_world_size()]:
            assert self._teacher
            mask = self._teacher(record["file_name"], record["conditions"])
            write_mask(Path(record[MASK]), self._teacher.labels_among(self._code.classes)[mask], self._code.classes)
        comm.synchronize()

    def carried(self, share: float) -> list[Record]:
        """The frames in that first share of each chain, with the masks that `carry` writes for them."""
        return [record for index in range(len(self.chains)) for record in self._part(index, 0, share)[1:]]

    def carry(self, start: float, end: float, opinion: Opinion | None) -> None:
        """Label the frames between two shares of each chain, by flow from the frame before and by the model."""
        scale, options = self._cfg.INPUT.SCALE, self._cfg.VIEWSEG.SELF_TRAINING
        complete = Completion(len(self._code.classes), options.TRUST, options.PARALLAX)
        parts = [
            self._part(index, start, end) for index in range(comm.get_rank(), len(self.chains), comm.get_world_size())
        ]
        with Progress("labelling frame", sum(len(part) - 1 for part in parts)) as progress:
            for first, *others in (part for part in parts if len(part) > 1):
                before, mask = read_labelled(first, scale)
                belief = Belief.from_mask(mask)
                for record in others:
                    image = read_frame(record, scale)
                    belief = belief.carried(motion := find_motion(before, image, self._estimator))
                    if opinion:
                        belief = complete(belief, motion, opinion(image, record["conditions"]))
                    write_mask(Path(record[MASK]), belief.to_mask(sure=_SURE), self._code.classes)
                    before = image
                    progress.advance()
        comm.synchronize()

    def _part(self, index: int, start: float, end: float) -> list[Record]:
        """A stretch of a chain, after the frame that comes before it."""
        if not self._is_thinned:
            self.chains = [_keyframes(chain) for chain in track(self.chains, "keyframes of chain", len(self.chains))]
            self._is_thinned = True
        chain = self.chains[index]
        written = [self._written(record, f"{index:04}/{step:04}") for step, record in enumerate(chain.frames, 1)]
        return [chain.start, *written][round(start * len(written)) : round(end * len(written)) + 1]

    def _written(self, record: Record, place: str) -> Record:
        """The record with a mask in the run folder."""
        return record | {MASK: f"{self._folder}/{place}-{Path(record['file_name']).stem}.png", "mask_code": self._code}


def _keyframes(chain: Chain) -> Chain:
    if len(chain.frames) <= _FEW_FRAMES:
        return chain
    keys = pick_keyframes(map(read_frame, [chain.start, *chain.frames]))
    return Chain(chain.start, list(itertools.compress(chain.frames, keys[1:])) or chain.frames[-1:])
