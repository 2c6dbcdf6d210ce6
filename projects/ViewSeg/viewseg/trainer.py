"""Street labels first; then, as labels are carried up, every pose."""

import numpy as np
from detectron2.config import CfgNode

from vantage.engine.batches import Example, Examples
from vantage.engine.phases import Phase, Step
from vantage.engine.trainer import PhasedTrainer
from vantage.models.hardware import train_in
from viewseg.examples import LabelledFrames
from viewseg.labels.stages import TrainingLabels
from viewseg.modeling import PoseSegmentor
from viewseg.segmenter import TorchSegmenter


def plan_phases(cfg: CfgNode, has_chains: bool) -> list[Phase]:
    """Each phase after the first begins by labelling a further, equal stretch of every chain."""
    total, options = cfg.SOLVER.MAX_ITER, cfg.VIEWSEG
    if not has_chains:
        return [Phase("given labels", total)]
    street, rounds = int(total * options.STREET_FRACTION), options.SELF_TRAINING.ROUNDS
    climbing = int((total - street) * options.SELF_TRAINING.FRACTION) if rounds > 1 else 0
    steps = np.diff(np.linspace(0, climbing, max(rounds, 1)).astype(int)).tolist()
    phases = [Phase(f"climb {number}", count) for number, count in enumerate(steps, 1) if count]
    return [Phase("street", street), *phases, Phase("all poses", total - street - climbing)]


class ViewSegTrainer(PhasedTrainer):
    def __init__(self, cfg: CfgNode, model: PoseSegmentor, labels: TrainingLabels) -> None:
        self.labels = labels
        super().__init__(cfg, model, plan_phases(cfg, bool(self.labels.chains)))
        for part in (model.backbone, model.sem_seg_head):
            train_in(part, self.precision, self.device)

    def examples_for(self, step: Step) -> Examples:
        is_stale, self.has_new_data = self.has_new_data, False
        if self.steps_done == 0 or is_stale:
            self.labels.ask_teacher()
        if not (index := self.phases.index(step.phase)):
            return LabelledFrames(self.cfg, self.labels.given, [])
        start, end = (index - 1) / (len(self.phases) - 1), index / (len(self.phases) - 1)
        if (
            step.in_phase == 0 or is_stale
        ):  # a run that resumes in mid-phase has these labels, unless its frames have changed
            opinion = TorchSegmenter(self.cfg, self.model).probabilities
            self.labels.carry(0 if is_stale else start, end, opinion if self.cfg.VIEWSEG.SELF_TRAINING.ROUNDS else None)
        return LabelledFrames(self.cfg, self.labels.given, self.labels.carried(end))

    def take_step(self, step: Step, batch: list[Example]) -> None:
        self.descend(batch)
