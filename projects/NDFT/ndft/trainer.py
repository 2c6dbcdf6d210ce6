"""The paper's Algorithm 1."""

from collections.abc import Sequence
from typing import Any

from detectron2.config import CfgNode

from ndft.adversary import HeadTrainer
from ndft.modeling import NDFTRCNN
from vantage.engine.batches import Example, Examples
from vantage.engine.phases import Phase, Step
from vantage.engine.trainer import PhasedTrainer
from vantage.errors import choose
from vantage.models.hardware import train_in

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
    model: NDFTRCNN

    def __init__(self, cfg: CfgNode, model: NDFTRCNN, examples: Examples) -> None:
        super().__init__(cfg, model, plan_phases(cfg))
        self.examples = examples
        for part in model.convolutional_parts():
            train_in(part, self.precision, self.device)
        self.strengthen = choose("NDFT.SCHEDULE", cfg.NDFT.SCHEDULE, {"monitor": self.monitor, "replay": self.replay})
        if model.adversary is not None:
            head = cfg.NDFT.HEAD
            self.heads = HeadTrainer(model.adversary, head.LR, head.BATCH_SIZE, cfg.NDFT.MONITOR.WINDOW)

    def examples_for(self, step: Step) -> Examples:
        return self.examples

    def take_step(self, step: Step, batch: list[Example]) -> None:
        if step.phase.name == DETECTOR:
            self.descend(batch, adversarial=False)  # L_O over f_T and f_O
            return
        if step.phase.name == HEADS:
            if step.in_phase == 0:
                self.heads.restart()
            for part in self.passes(batch):
                self.model.show_adversary(part)
            losses = [self.heads.step()]  # L_N over f_N, with f_T fixed
        else:
            self.descend(batch, adversarial=True)  # L_O + Σ γ·L_ne over f_T and f_O, with f_N frozen
            losses = self.strengthen(len(batch))
        self._log_heads(losses)

    def monitor(self, fresh: int) -> list[float]:
        """The paper's schedule: train the heads while any is weak, but not for ever if the detector has won."""
        gate = self.cfg.NDFT.MONITOR
        self.heads.note_latest(fresh)
        losses: list[float] = []
        while len(losses) < gate.MAX_STEPS and self.heads.weakest_accuracy() <= gate.ACCURACY:
            losses.append(self.heads.step())
        return losses

    def replay(self, fresh: int) -> list[float]:
        """A-NDFT's schedule: one step from the queue, and the detector faces a slow average of the heads."""
        return [self.heads.step(self.cfg.NDFT.REPLAY.BETA)]

    def summary(self) -> str:
        statistics = self.model.adversary.statistics() if self.model.adversary else {}
        heads = [f"{key.removesuffix('/accuracy')} {value:.0%}" for key, value in statistics.items() if "/acc" in key]
        return super().summary() + (f"  heads: {', '.join(heads)}" if heads else "")

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | ({"heads": self.heads.state_dict()} if self.model.adversary else {})

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        if self.model.adversary:
            self.heads.load_state_dict(state["heads"])

    def _log_heads(self, losses: Sequence[float]) -> None:
        figures = self.heads.adversary.statistics() | {"steps": len(losses)} | ({"loss": losses[-1]} if losses else {})
        self.storage.put_scalars(**{f"nuisance/{key}": value for key, value in figures.items()}, smoothing_hint=False)
