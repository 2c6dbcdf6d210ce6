"""A project's configs, and the models that they and checkpoints describe."""

from abc import ABC, abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Any

from detectron2.config import CfgNode
from detectron2.data import DatasetCatalog
from torch import Tensor, nn

from vantage.data.folder import open_dataset
from vantage.errors import InputError
from vantage.models import config
from vantage.models.checkpoint import Checkpoint
from vantage.models.hardware import pick_device
from vantage.models.jobs import Job
from vantage.models.onnx_model import OnnxModel
from vantage.models.weights import load_weights

type Model = nn.Module | OnnxModel


class Models(ABC):
    """The part of a project that inference needs."""

    name: str
    presets: Path
    output = "output/{}"  # the default run folder, from the config's name

    @abstractmethod
    def default_config(self) -> CfgNode: ...

    @abstractmethod
    def build_model(self, cfg: CfgNode, training: bool) -> nn.Module: ...

    def weights(self, model: nn.Module) -> dict[str, Tensor]:
        """The tensors that inference needs."""
        return model.state_dict()

    def load_config(self, job: Job, saved: Checkpoint | None = None) -> CfgNode:
        """Later sources win: defaults, the config file, a saved model's config, --dataset, KEY VALUE pairs."""
        cfg = self.default_config()
        if job.config_file:
            path = config.find_config(job.config_file, self.presets)
            for source, values in config.read_layers(path, self.presets):
                if values.get("PROJECT") not in (None, "", self.name):
                    raise InputError(f"This config is for the project {values['PROJECT']}, not {self.name}.")
                config.merge(cfg, values, str(source))
            cfg.OUTPUT_DIR = cfg.OUTPUT_DIR or self.output.format(path.stem)
        if saved and saved.config:
            stated = {"OUTPUT_DIR": cfg.OUTPUT_DIR, "MODEL": {"DEVICE": cfg.MODEL.DEVICE}}
            if cfg.DATASETS.TEST:
                stated["DATASETS"] = {"TEST": cfg.DATASETS.TEST}
            if (project := saved.config.get("PROJECT")) != self.name:
                raise InputError(f"{saved.source} is a model of the project {project}, not {self.name}.")
            config.merge(cfg, self._config_of(saved), saved.source)
            config.merge(cfg, stated, saved.source)
        return self.completed(cfg, job, picks_device=not (saved and saved.exported))  # ONNX Runtime has its own

    def completed(self, cfg: CfgNode, job: Job, picks_device: bool = True) -> CfgNode:
        """With the job's --dataset and KEY VALUE pairs."""
        cfg.PROJECT = self.name
        if job.dataset:
            dataset = open_dataset(job.dataset)
            root = Path(job.dataset).expanduser().resolve()
            scored = job.split or dataset.scored_split
            cfg.DATASETS.TRAIN, cfg.DATASETS.TEST = ("train",), (scored,) if scored else ()
        elif job.split:
            raise InputError("--split chooses a split of --dataset, which is missing.")
        config.merge_options(cfg, job.opts)
        for key in ("TRAIN", "TEST") if job.dataset else ():
            names = (str(name) for name in cfg.DATASETS[key])
            cfg.DATASETS[key] = tuple(n if n in DatasetCatalog or ":" in n else f"{root}:{n}" for n in names)
        if picks_device:
            cfg.MODEL.DEVICE = str(pick_device(cfg.MODEL.DEVICE))
        return cfg

    def _config_of(self, saved: Checkpoint) -> dict[str, Any]:
        """A key that is newer than the checkpoint has its default, whatever a preset has made of it since."""
        config.merge(cfg := self.default_config(), saved.config or {}, saved.source)
        return dict(config.plain(cfg))

    def load_model(self, cfg: CfgNode, checkpoint: Checkpoint) -> Model:
        """The model for inference, with every weight from the checkpoint."""
        if checkpoint.exported:
            if not checkpoint.config:
                raise InputError(f"{checkpoint.source} was not exported by Vantage, so it does not say how to run it.")
            return checkpoint.exported.on(cfg.MODEL.DEVICE)
        return self.load_module(cfg, checkpoint)

    def load_module(self, cfg: CfgNode, checkpoint: Checkpoint) -> nn.Module:
        with config.building(checkpoint.source):
            model = self.build_model(cfg, training=False)
        load_weights(model, self.weights(model), replace(checkpoint, needs_matching=False))
        return model.eval()

    def open_model(self, checkpoint: Checkpoint, device: str, tiling: bool) -> tuple[CfgNode, Model]:
        """A model that Vantage wrote, with the config that it carries."""
        cfg = self.load_config(Job(opts=("MODEL.DEVICE", device, "TEST.TILING", str(tiling))), checkpoint)
        return cfg, self.load_model(cfg, checkpoint)
