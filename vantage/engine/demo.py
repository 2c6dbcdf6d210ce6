"""What the projects' demos share. A demo that was stopped goes on where it was."""

import contextlib
import io
import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch

from vantage.data.condition_table import FILE_NAME
from vantage.engine.distributed import in_processes
from vantage.engine.run import Project
from vantage.engine.scorer import Scorer
from vantage.errors import InputError
from vantage.models.jobs import Job
from vantage.synthetic.datasets import render_dataset
from vantage.synthetic.plan import Plan

logger = logging.getLogger(__name__)


def render_town(output: Path, plan: Plan) -> Path:
    """Returns the dataset's folder."""
    town = output / "town"
    if not town.exists() and any(output.glob("[!.]*")):
        raise InputError(f"{output} holds other files than a demo's. Choose another --output.")
    if not (town / FILE_NAME).exists():
        logger.info("Rendering %d synthetic frames into %s", plan.total_frames, town)
        render_dataset(town, plan)
    return town


def train_side_by_side(project: Project, jobs: Sequence[Job]) -> None:
    """A process for each job, since small models make poor use of several threads. Only the last shows progress."""
    if min(len(jobs), torch.get_num_threads()) > 1:
        in_processes(partial(_train_one_of, project, jobs), len(jobs))
    else:
        for job in jobs:
            _train(project, job)


def _train_one_of(project: Project, jobs: Sequence[Job], index: int) -> None:
    if index < len(jobs) - 1:
        logging.disable(logging.WARNING)
    _train(project, jobs[index])


def _train(project: Project, job: Job) -> None:
    """Quietly, since the demo says where the results are."""
    with contextlib.ExitStack() as stack, contextlib.redirect_stdout(io.StringIO()):
        for own in map(logging.getLogger, (Project.__module__, Scorer.__module__)):
            stack.callback(own.setLevel, own.level)
            own.setLevel(logging.ERROR)
        project.run(job)
