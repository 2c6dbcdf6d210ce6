"""The training loop that both projects build on."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.engine import TrainerBase
from detectron2.solver import build_lr_scheduler
from detectron2.utils import comm
from torch import Tensor, nn
from torch.utils._pytree import tree_map

from vantage.data.provenance import TrainedOn
from vantage.engine.batches import Batches, Examples, prefetch
from vantage.engine.distributed import average_over_ranks, copy_from_main_rank, sum_over_ranks
from vantage.engine.graphs import Replayed
from vantage.engine.phases import Phase, Step, derive_seed, step_at
from vantage.engine.resuming import History
from vantage.engine.solver import build_optimizer, join_gradients, on_device
from vantage.errors import DivergedError, InputError
from vantage.models.config import building
from vantage.models.hardware import naming_memory, pick_pass, pick_precision, pick_workers

type Batch = Any  # a list of examples, or a named tuple of tensors with a row for each

_GPU_SETTLES_EVERY = 20  # steps; as often as the metrics are written

# TrainerBase logs a traceback for every exception, and then raises it all the same.
logging.getLogger("detectron2.engine.train_loop").setLevel(logging.CRITICAL)


class PhasedTrainer(TrainerBase):
    """Runs a list of phases. A subclass says what a step does, and calls `descend` to train the model.

    `self.iter` counts the steps of all phases. SOLVER.MAX_ITER and the learning-rate schedule count
    only those that train the model. `has_new_data` says that the frames differ from those that it was saved with.

    Args:
        has_fixed_shapes: batches are tensors on the device, and the model never waits for it. On a GPU a step is
            then replayed as CUDA graphs.

    Attributes:
        settles_every: how many steps' figures gather on the device before the host reads and checks them.
    """

    def __init__(self, cfg: CfgNode, model: nn.Module, phases: Sequence[Phase], has_fixed_shapes: bool = False) -> None:
        super().__init__()
        self.cfg, self.model, self.phases = cfg, model, phases
        self.max_iter = sum(phase.steps for phase in phases)
        self.steps_done = 0
        self.history, self.trained_on, self.has_new_data = History(), TrainedOn(), False
        self.device = torch.device(cfg.MODEL.DEVICE)
        self.precision = pick_precision(cfg.SOLVER.PRECISION, self.device)
        self._per_pass = pick_pass(cfg.SOLVER.IMS_PER_PASS, self.device)
        self._frozen = _freeze_all_but(model, cfg.MODEL.TRAINABLE)
        self.optimizer = build_optimizer(cfg, model.parameters())
        with building("SOLVER"):
            self.scheduler = build_lr_scheduler(cfg, self.optimizer)
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=self.precision == torch.float16)
        if cfg.SOLVER.IMS_PER_BATCH < 1 or cfg.SOLVER.IMS_PER_BATCH % comm.get_world_size():
            raise InputError(
                f"SOLVER.IMS_PER_BATCH ({cfg.SOLVER.IMS_PER_BATCH}) must be a multiple of the number of processes."
            )
        copy_from_main_rank(model.parameters())
        self._gradients, self._rate = join_gradients(self.optimizer), torch.zeros((), device=self.device)
        self._statistics = [value for name, value in model.named_buffers() if ".running_" in name]
        # fp16's scaler decides on the host whether to take a step.
        is_possible = has_fixed_shapes and self.device.type == "cuda" and not self.scaler.is_enabled()
        self.replays = is_possible and cfg.SOLVER.CUDA_GRAPHS
        self._differentiate, self._update = Replayed(self._backward, self.replays), Replayed(self._apply, self.replays)
        self.settles_every = _GPU_SETTLES_EVERY if self.device.type == "cuda" else 1
        self._noted: list[tuple[int, Sequence[str], Tensor]] = []
        self._set_mode(True)

    def examples_for(self, step: Step) -> Examples:
        """What to draw on until this step's phase ends. Called at its first step, or where a run resumes."""
        raise NotImplementedError

    def batches(self, step: Step, iterations: range) -> Iterator[Batch]:
        """For the rest of this step's phase. A subclass that makes its own needs no `examples_for`."""
        batches = Batches(self.examples_for(step), self.phases, self.cfg.SOLVER.IMS_PER_BATCH, self.cfg.SEED)
        return prefetch(batches, iterations, pick_workers(self.cfg.DATALOADER.NUM_WORKERS, self.device))

    def take_step(self, step: Step, batch: Batch) -> None:
        raise NotImplementedError

    def train(self) -> None:
        """Run the steps that remain."""
        with torch.cuda.device(self.device) if self.device.type == "cuda" else nullcontext():
            super().train(self.steps_done, self.max_iter)

    @cached_property
    def _loader(self) -> Iterator[Batch]:
        while True:
            step = step_at(self.phases, self.iter)
            yield from self.batches(step, range(self.iter, self.iter + step.phase.steps - step.in_phase))

    def run_step(self) -> None:
        step = step_at(self.phases, self.iter)
        with naming_memory("Add --resume DATALOADER.CACHE_GB 0 to keep the frames off it."):
            batch = next(self._loader)
        seed = derive_seed(self.cfg.SEED, step.stream, step.in_stream, comm.get_rank())
        torch.default_generator.manual_seed(seed)  # torch.manual_seed takes a millisecond
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)
        if self.model.training != step.phase.trains_model:
            self._set_mode(step.phase.trains_model)
        try:
            with naming_memory(self._advice_on_memory()):
                self.take_step(step, batch)
        except FloatingPointError as error:
            raise self._diverged(self.iter, str(error)) from None
        if (self.iter + 1) % self.settles_every == 0 or self.iter + 1 == self.max_iter:
            self.settle()
        self.steps_done = self.iter + 1

    def passes(self, batch: Batch) -> Iterator[tuple[Batch, float]]:
        """The batch in parts that fit in memory, each with its share."""
        count = len(batch if isinstance(batch, list) else batch[0])
        if not 0 < (size := self._per_pass) < count:
            yield batch, 1.0
            return
        for rows in (slice(start, min(start + size, count)) for start in range(0, count, size)):
            part = batch[rows] if isinstance(batch, list) else tree_map(lambda tensor, rows=rows: tensor[rows], batch)
            yield part, (rows.stop - rows.start) / count

    def descend(self, batch: Batch, **options: Any) -> None:
        """One optimiser step on the sum of the losses that `model(batch, **options)` returns."""
        names, losses = self._differentiate(batch, **options)
        if (ranks := comm.get_world_size()) > 1:
            sum_over_ranks(self._gradients).div_(ranks)
            average_over_ranks([losses, *self._statistics])
        self._rate.fill_(rate := self.optimizer.param_groups[0]["lr"])
        self.note([*names, "gradient_norm"], torch.cat([losses, self._update()[None]]))
        self.storage.put_scalar("lr", rate, smoothing_hint=False)
        self.scheduler.step()

    def note(self, names: Sequence[str], values: Tensor) -> None:
        """Figures for the metrics, which stay on the device for now. One that is not finite will stop the run."""
        self._noted.append((self.iter, names, values))

    def settle(self) -> None:
        """Wait for the device, and check and record what has been noted."""
        noted, self._noted = self._noted, []
        values = iter(torch.cat([values for *_, values in noted]).tolist() if noted else ())
        for iteration, names, _ in noted:
            figures = dict(zip(names, values, strict=False))
            # In fp16 an overflowing gradient is routine: the scaler skips that step.
            excused = "gradient_norm" if self.scaler.is_enabled() else ""
            if not all(math.isfinite(value) or name == excused for name, value in figures.items()):
                raise self._diverged(iteration, ", ".join(f"{name} {value:.4g}" for name, value in figures.items()))
            self.storage.put_scalars(**figures)

    def _backward(self, batch: Batch, **options: Any) -> tuple[list[str], Tensor]:
        self._gradients.zero_()
        sums = []
        with torch.backends.cudnn.flags(enabled=True, benchmark=True) if self.replays else nullcontext():
            for part, share in self.passes(batch):
                losses = self.model(part, **options)
                values = torch.stack(list(losses.values())) * share
                self.scaler.scale(total := values.sum()).backward()
                sums.append(torch.cat([total[None], values]).detach())
        return ["total_loss", *losses], torch.stack(sums).sum(dim=0)

    def _apply(self) -> Tensor:
        """Returns the gradient's norm before it was clipped."""
        self.scaler.unscale_(self.optimizer)
        norm, clip = torch.linalg.vector_norm(self._gradients), self.cfg.SOLVER.CLIP_GRADIENTS
        if clip.ENABLED:
            self._gradients.mul_((clip.CLIP_VALUE / (norm + 1e-6)).clamp(max=1))
        with on_device(self.optimizer, self._rate) if self.replays else nullcontext():
            self.scaler.step(self.optimizer)
        self.scaler.update()
        return norm

    def _set_mode(self, training: bool) -> None:
        self.model.train(training)
        for module in self._frozen:
            module.eval()

    def _diverged(self, iteration: int, cause: str) -> DivergedError:
        return DivergedError(
            f"Training diverged at step {iteration + 1} ({step_at(self.phases, iteration).phase.name}): "
            f"{cause.rstrip('.')}.\n"
            f"Lower SOLVER.BASE_LR (now {self.cfg.SOLVER.BASE_LR:g}) or the weight or rate of the loss that grew, "
            "lengthen SOLVER.WARMUP_ITERS, or set SOLVER.PRECISION fp32. No checkpoint holds this step."
        )

    def _advice_on_memory(self) -> str:
        images = self.cfg.SOLVER.IMS_PER_BATCH // comm.get_world_size()
        if (images := min(self._per_pass or images, images)) == 1:
            return "SOLVER.IMS_PER_PASS is down to one image, so use smaller images or a smaller model."
        return f"Add --resume SOLVER.IMS_PER_PASS {images // 2} to run each batch in parts of that size."

    def summary(self) -> str:
        """The latest figures, for the progress line."""
        losses = self.storage.histories().get("total_loss")
        return f"loss {losses.median(20):.3f}" if losses else ""

    def state_dict(self) -> dict[str, Any]:
        """All but the model's weights, as tensors and builtins. Every rank must call this."""
        self.settle()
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
        for parameter, held in self.optimizer.state.items():  # fused kernels need the weights' own layout
            held |= {key: torch.empty_like(parameter).copy_(one) for key, one in held.items() if one.ndim > 1}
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
