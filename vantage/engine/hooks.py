"""What happens between training steps: progress, metrics and checkpoints."""

import json
from collections.abc import Callable, Iterable
from contextlib import ExitStack

from detectron2.engine import HookBase
from detectron2.engine.hooks import PeriodicWriter
from detectron2.utils.events import JSONWriter, TensorboardXWriter

from vantage.engine.phases import step_at
from vantage.engine.run_folder import METRICS
from vantage.files import write_text
from vantage.outputs import Outputs
from vantage.reports.training import read_metrics
from vantage.terminal import Progress


class ShowProgress(HookBase):
    def before_train(self) -> None:
        self._open = ExitStack()
        self._progress = self._open.enter_context(Progress("step", self.trainer.max_iter, self.trainer.start_iter))

    def after_step(self) -> None:
        phase = step_at(self.trainer.phases, self.trainer.iter).phase
        self._progress.advance(f"{phase.name}  {self.trainer.summary()}")

    def after_train(self) -> None:
        self._open.close()


class Every(HookBase):
    """Calls a function after every `period` steps and after those of `also`, but not after the last. 0 is never."""

    def __init__(self, period: int, function: Callable[[], object], also: Iterable[int] = ()) -> None:
        self._period, self._function, self._also = period, function, set(also)

    def after_step(self) -> None:
        done = self.trainer.steps_done
        if self._period > 0 and (done % self._period == 0 or done in self._also) and done < self.trainer.max_iter:
            self._function()


def write_metrics(outputs: Outputs, first_step: int) -> HookBase:
    """Log to metrics.json and TensorBoard, in place of what an interrupted run logged from `first_step` on."""
    path = outputs.folder / METRICS
    kept = (line for line in read_metrics(path) if line["iteration"] < first_step)
    write_text(outputs.draft / METRICS, "".join(json.dumps(line) + "\n" for line in kept))
    outputs.publish()
    return PeriodicWriter([JSONWriter(str(path)), TensorboardXWriter(str(outputs.folder), purge_step=first_step)])
