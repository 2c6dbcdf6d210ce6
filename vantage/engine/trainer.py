"""The training loop that both projects build on."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.engine import TrainerBase
from detectron2.solver import build_lr_scheduler
from detectron2.utils import comm
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from vantage.data.provenance import TrainedOn
from vantage.engine.batches import Batches, Example, Examples, prefetch
from vantage.engine.distributed import average_over_ranks, sum_over_ranks
from vantage.engine.phases import Phase, Step, derive_seed, step_at
from vantage.engine.resuming import History
from vantage.engine.solver import build_optimizer
from vantage.errors import DivergedError, InputError
from vantage.models.config import building
from vantage.models.hardware import naming_memory, pick_precision, pick_workers

# TrainerBase logs a traceback for every exception, and then raises it all the same.
logging.getLogger("detectron2.engine.train_loop").setLevel(logging.CRITICAL)


class PhasedTrainer(TrainerBase):
    """Runs a list of phases. A subclass says what a step does, and calls `descend` to train the model.

    `self.iter` counts the steps of all phases. SOLVER.MAX_ITER and the learning-rate schedule count
    only those that train the model. `has_new_data` says that the frames differ from those that it was saved with.
    """

    def __init__(self, cfg: CfgNode, model: nn.Module, phases: Sequence[Phase]) -> None:
        super().__init__()
        self.cfg, self.model, self.phases = cfg, model, phases
        self.max_iter = sum(phase.steps for phase in phases)
        self.steps_done = 0
        self.history, self.trained_on, self.has_new_data = History(), TrainedOn(), False
        self.device = torch.device(cfg.MODEL.DEVICE)
        self.precision = pick_precision(cfg.SOLVER.PRECISION, self.device)
        self._frozen = _freeze_all_but(model, cfg.MODEL.TRAINABLE)
        self.optimizer = build_optimizer(cfg, model.parameters())
        with building("SOLVER"):
            self.scheduler = build_lr_scheduler(cfg, self.optimizer)
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=self.precision == torch.float16)
        if cfg.SOLVER.IMS_PER_BATCH < 1 or cfg.SOLVER.IMS_PER_BATCH % comm.get_world_size():
            raise InputError(
                f"SOLVER.IMS_PER_BATCH ({cfg.SOLVER.IMS_PER_BATCH}) must be a multiple of the number of processes."
            )
        self._parallel = None
        if comm.get_world_size() > 1:
            self._parallel = DistributedDataParallel(model, broadcast_buffers=False, find_unused_parameters=True)

    def examples_for(self, step: Step) -> Examples:
        """What to draw on until this step's phase ends. Called at its first step, or where a run resumes."""
        raise NotImplementedError

    def take_step(self, step: Step, batch: list[Example]) -> None:
        raise NotImplementedError

    def train(self) -> None:
        """Run the steps that remain."""
        self._loader = self._load_batches()
        super().train(self.steps_done, self.max_iter)

    def _load_batches(self) -> Iterator[list[Example]]:
        workers = pick_workers(self.cfg.DATALOADER.NUM_WORKERS, self.device)
        while True:
            step = step_at(self.phases, self.iter)
            batches = Batches(self.examples_for(step), self.phases, self.cfg.SOLVER.IMS_PER_BATCH, self.cfg.SEED)
            yield from prefetch(batches, range(self.iter, self.iter + step.phase.steps - step.in_phase), workers)

    def run_step(self) -> None:
        step, batch = step_at(self.phases, self.iter), next(self._loader)
        torch.manual_seed(derive_seed(self.cfg.SEED, step.stream, step.in_stream, comm.get_rank()))
        self.model.train(step.phase.trains_model)
        for module in self._frozen:
            module.eval()
        try:
            with naming_memory(self._advice_on_memory(len(batch))):
                self.take_step(step, batch)
        except FloatingPointError as error:
            raise DivergedError(
                f"Training diverged at step {self.iter + 1} ({step.phase.name}): {error}\n"
                f"Lower SOLVER.BASE_LR (now {self.cfg.SOLVER.BASE_LR:g}) or the weight of the loss that grew, "
                "lengthen SOLVER.WARMUP_ITERS, or set SOLVER.PRECISION fp32. No checkpoint holds this step."
            ) from None
        self.steps_done = self.iter + 1

    def _advice_on_memory(self, images: int) -> str:
        if (images := min(self.cfg.SOLVER.IMS_PER_PASS or images, images)) == 1:
            return "SOLVER.IMS_PER_PASS is down to one image, so use smaller images or a smaller model."
        return f"Add --resume SOLVER.IMS_PER_PASS {images // 2} to run each batch in parts of that size."

    def passes(self, batch: list[Example]) -> Iterator[list[Example]]:
        """The batch in parts that fit in memory."""
        size = self.cfg.SOLVER.IMS_PER_PASS or len(batch)
        return (batch[start : start + size] for start in range(0, len(batch), size))

    def descend(self, batch: list[Example], **options: Any) -> None:
        """One optimiser step on the sum of the losses that `model(batch, **options)` returns."""
        self.optimizer.zero_grad()
        sums: Counter[str] = Counter()
        for part in self.passes(batch):
            share = len(part) / len(batch)
            with self._parallel.no_sync() if self._parallel and part[-1] is not batch[-1] else nullcontext():
                losses = (self._parallel or self.model)(part, **options)
                self.scaler.scale(sum(losses.values()) * share).backward()
            sums.update({name: loss.detach() * share for name, loss in losses.items()})
        values = sum_over_ranks(torch.stack([torch.as_tensor(loss) for loss in sums.values()])) / comm.get_world_size()
        means = dict(zip(sums, values.tolist(), strict=True))

        self.scaler.unscale_(self.optimizer)
        clip = self.cfg.SOLVER.CLIP_GRADIENTS
        norm = nn.utils.clip_grad_norm_(self.model.parameters(), clip.CLIP_VALUE if clip.ENABLED else torch.inf)
        # In fp16 an overflowing gradient is routine: the scaler skips that step.
        if not (values.isfinite().all() and (self.scaler.is_enabled() or norm.isfinite())):
            listed = ", ".join(f"{name} {value:.4g}" for name, value in means.items())
            raise FloatingPointError(f"{listed}, gradient norm {norm:.4g}.")
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.storage.put_scalars(total_loss=sum(means.values()), gradient_norm=norm, **means)
        self.storage.put_scalar("lr", self.optimizer.param_groups[0]["lr"], smoothing_hint=False)
        self.scheduler.step()
        average_over_ranks(value for name, value in self.model.named_buffers() if ".running_" in name)

    def summary(self) -> str:
        """The latest figures, for the progress line."""
        losses = self.storage.histories().get("total_loss")
        return f"loss {losses.median(20):.3f}" if losses else ""

    def state_dict(self) -> dict[str, Any]:
        """All but the model's weights, as tensors and builtins. Every rank must call this."""
        return {
            "steps_done": self.steps_done,
            "history": vars(self.history),
            "optimizer": self.optimizer.state_dict(),
            "scheduler": self.scheduler.state_dict(),
            "scaler": self.scaler.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.steps_done = state["steps_done"]
        self.optimizer.load_state_dict(state["optimizer"])
        self.scheduler.load_state_dict(state["scheduler"])
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])


def _freeze_all_but(model: nn.Module, prefixes: Sequence[str]) -> list[nn.Module]:
    """Freeze the parameters under no prefix, if there are any. Returns the layers whose statistics must stay too."""
    if not prefixes:
        return []
    for prefix in prefixes:
        if not any(name.startswith(prefix) for name, _ in model.named_parameters()):
            parts = ", ".join(name for name, _ in model.named_children())
            raise InputError(f"MODEL.TRAINABLE: no parameter's name starts with '{prefix}'. The parts are: {parts}.")
    for name, parameter in model.named_parameters():
        if not name.startswith(tuple(prefixes)):
            parameter.requires_grad_(False)
    norms = ((name, module) for name, module in model.named_modules() if getattr(module, "track_running_stats", False))
    return [module for name, module in norms if not name.startswith(tuple(prefixes))]
