"""Commands in processes of their own, which can be killed. They fork from one server, so torch is imported once."""

import importlib
import multiprocessing
import os
import resource
import signal
import sys
from pathlib import Path

import torch

from vantage.engine.run import Project
from vantage.engine.trainer import PhasedTrainer

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["ndft.project", "viewseg.project", "torch._dynamo", "torch.utils.tensorboard"])
STATUS = {"SIGKILL": -9, "SIGTERM": 143, "SIGINT": 130, "mid-save": -9, "full disk": 2}


def start(program, arguments, log="stderr.txt", environment=None, **mishap):
    """With `way` and `when`, that befalls it at a step's end, or in a function named as "module:Class.function".

    `first` is called in the process before the command.
    """
    process = _CONTEXT.Process(
        target=_main, args=(program, list(map(str, arguments)), Path.cwd(), log, environment or {}), kwargs=mishap
    )
    process.start()
    return process


def finish(process):
    process.join(120)
    status = process.exitcode
    process.kill()
    return status


def _main(program, arguments, folder, log, environment, way=None, when=None, first=lambda: None):
    os.chdir(folder)
    os.environ.update(environment, CUDA_VISIBLE_DEVICES="")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
    torch.set_num_threads(1)
    Path(log).write_text("")
    with open(log, "a") as file:
        os.dup2(file.fileno(), 2)
    first()
    if isinstance(when, int):
        _after(PhasedTrainer, "run_step", lambda trainer: trainer.iter == when and _strike(way))
    elif when:
        module, owner, name = when.replace(":", ".").rsplit(".", 2)
        _after(getattr(importlib.import_module(module), owner), name, lambda *_: _strike(way))
    if "RANK" in environment:
        _after(Project, "_train", lambda _, trainer, outputs: torch.save(trainer.model.state_dict(), f"{log}.pth"))
    sys.exit(importlib.import_module(f"{program}.cli").main(arguments))


def _after(owner, name, action):
    original = getattr(owner, name)

    def followed(*arguments, **options):
        result = original(*arguments, **options)
        action(*arguments)
        return result

    setattr(owner, name, followed)


def _strike(way):
    if way == "full disk":
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
    elif way == "no space":
        resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))
    elif way == "mid-save":
        os.fsync = _die_half_written
    else:
        signal.raise_signal(getattr(signal, way))


def _die_half_written(descriptor):
    os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2)
    signal.raise_signal(signal.SIGKILL)
