"""The paper's Algorithm 1."""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.utils import comm
from torch import Tensor

from ndft.adversary import HeadTrainer
from ndft.crops.feed import CropFeed
from ndft.modeling import NDFTRCNN, OneStageDetector
from vantage.engine.batches import Examples
from vantage.engine.graphs import Replayed
from vantage.engine.phases import Phase, Step
from vantage.engine.solver import on_device
from vantage.engine.trainer import Batch, PhasedTrainer
from vantage.errors import choose

DETECTOR, HEADS, ADVERSARIAL = "detector", "heads", "adversarial"


def plan_phases(cfg: CfgNode) -> list[Phase]:
    """Warm the detector up; then, until SOLVER.MAX_ITER detector steps are done, train new heads and face them."""
    total, ndft = cfg.SOLVER.MAX_ITER, cfg.NDFT
    warmup = min(int(total * ndft.WARMUP_FRACTION), total) if ndft.GAMMA else total
    period = ndft.RESTART_PERIOD or total
    phases = [Phase(DETECTOR, warmup)]
    for start in range(warmup, total, period):
        # Capped so that a trial of a few steps stays a few steps.
        phases.append(Phase(HEADS, min(ndft.HEAD_STEPS, total - warmup), trains_model=False))
        phases.append(Phase(ADVERSARIAL, min(period, total - start)))
    return phases


class NDFTTrainer(PhasedTrainer):
    model: NDFTRCNN | OneStageDetector

    def __init__(self, cfg: CfgNode, model: NDFTRCNN | OneStageDetector, examples: Examples | CropFeed) -> None:
        super().__init__(cfg, model, plan_phases(cfg), has_fixed_shapes=isinstance(examples, CropFeed))
        self.examples = examples
        model.train_in(self.precision)
        self.strengthen = choose("NDFT.SCHEDULE", cfg.NDFT.SCHEDULE, {"monitor": self.monitor, "replay": self.replay})
        if model.adversary is not None:
            head = cfg.NDFT.HEAD
            self.heads = HeadTrainer(model.adversary, head.LR, head.BATCH_SIZE, cfg.NDFT.MONITOR.WINDOW)
            self._head_rate, self._head_steps = torch.tensor(head.LR, device=self.device), 0
            self._descend_heads = Replayed(self._train_heads, self.replays and comm.get_world_size() == 1)

    def batches(self, step: Step, iterations: range) -> Iterator[Batch]:
        if isinstance(self.examples, CropFeed):
            return self.examples(step.stream, range(step.in_stream, step.in_stream + len(iterations)))
        return super().batches(step, iterations)

    def examples_for(self, step: Step) -> Examples:
        assert not isinstance(self.examples, CropFeed)
        return self.examples

    def take_step(self, step: Step, batch: Batch) -> None:
        self._head_steps = 0
        if step.phase.name == DETECTOR:
            self.descend(batch, adversarial=False)  # L_O over f_T and f_O
        elif step.phase.name == HEADS:
            if step.in_phase == 0:
                self.heads.restart()
                self._descend_heads.forget()
            for part, _ in self.passes(batch):
                self.model.show_adversary(part)
            self.step_heads()  # L_N over f_N, with f_T fixed
        else:
            self.descend(batch, adversarial=True)  # L_O + Σ γ·L_ne over f_T and f_O, with f_N frozen
            self.strengthen()

    def monitor(self) -> None:
        """The paper's schedule: train the heads while any is weak, but not for ever if the detector has won."""
        gate = self.cfg.NDFT.MONITOR
        self.heads.note_latest(self.cfg.SOLVER.IMS_PER_BATCH // comm.get_world_size())
        while self._head_steps < gate.MAX_STEPS and self.heads.weakest_accuracy() <= gate.ACCURACY:
            self.step_heads()

    def replay(self) -> None:
        """A-NDFT's schedule: one step from the queue, and the detector faces a slow average of the heads."""
        self.step_heads(self.cfg.NDFT.REPLAY.BETA)

    def step_heads(self, beta: float = 0.0) -> None:
        self.note(["nuisance/loss"], self._descend_heads(beta=beta)[None].clone())
        self._head_steps += 1

    def settle(self) -> None:
        is_due = bool(self._noted)
        super().settle()
        if is_due and self.model.adversary and (figures := self.model.adversary.statistics()):
            named = {f"nuisance/{key}": value for key, value in (figures | {"steps": self._head_steps}).items()}
            self.storage.put_scalars(**named, smoothing_hint=False)

    def summary(self) -> str:
        latest = {key: value for key, (value, _) in self.storage.latest().items() if key.endswith("/accuracy")}
        heads = [f"{key.removeprefix('nuisance/').removesuffix('/accuracy')} {one:.0%}" for key, one in latest.items()]
        return super().summary() + (f"  heads: {', '.join(heads)}" if heads else "")

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | ({"heads": self.heads.state_dict()} if self.model.adversary else {})

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        if self.model.adversary:
            self.heads.load_state_dict(state["heads"])

    def _train_heads(self, beta: float) -> Tensor:
        with on_device(self.heads.optimizer, self._head_rate) if self.replays else nullcontext():
            return self.heads.descend(beta)
