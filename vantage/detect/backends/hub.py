"""Hugging Face's detection models. PyTorch and transformers are imported only when one is opened."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vantage.detect.detector import PADDING, Detector, Found
from vantage.detect.spec import GPU_BATCH_PX, ModelSpec
from vantage.errors import InputError, OutOfMemoryError, abridge
from vantage.geometry.camera import Size
from vantage.geometry.telling import Told

_LEAST_SCORE = 0.01
_LEAST_SIDE_PX = 32  # a vision transformer needs a whole patch
_OVERLAP = 0.2  # of a tile's side
_MOST_ASPECT = 8
_UNUSED = ("", "n/a")  # how COCO's models name the ids that it leaves out


class HubDetector:
    """A transformers model with its image processor, which normalises the views and decodes the boxes.

    Args:
        names: one for each of the model's ids. Ids of one name become one class, and unused ones none.
    """

    def __init__(self, model: Any, processor: Any, names: Sequence[str]) -> None:
        self.model, self.processor = model, processor
        keys = [name.strip().casefold() for name in names]
        ids = [id_ for id_, key in enumerate(keys) if key not in _UNUSED and keys.index(key) == id_]
        labels = {keys[id_]: label for label, id_ in enumerate(ids)}
        self._labels = np.array([labels.get(key, PADDING) for key in keys])
        self._stretched_to = _box(processor.size, "width", "height") if processor.do_resize else None
        self.spec = self._sized(ModelSpec([names[id_] for id_ in ids], category_ids=ids))
        if model.device.type != "cpu":
            self.spec = replace(self.spec, batch_px=GPU_BATCH_PX)

    def __call__(self, images: NDArray[np.uint8], told: Told | None = None) -> Found:
        import torch

        images = self._padded(images)
        height, width = images.shape[1:3]
        # Asked for the size that a view has, a processor leaves it alone, or rounds it to its model's patches.
        size = {"shortest_edge": min(height, width), "longest_edge": max(height, width)}
        resizing = {} if self._stretched_to else {"do_resize": not self.spec.is_fixed, "size": size}
        try:
            with torch.inference_mode():
                inputs = self.processor(
                    list(images), input_data_format="channels_last", return_tensors="pt", **resizing
                )
                outputs = self.model(**inputs.to(self.model.device))
        except torch.OutOfMemoryError:
            raise OutOfMemoryError("The GPU is out of memory. Stop what else uses it, or run on the CPU.") from None
        # In training, a processor that pads gives the boxes as shares of the padded image.
        given_height, given_width = inputs["pixel_values"].shape[2:]
        if self._stretched_to:
            height, width = height * given_height / self._stretched_to[1], width * given_width / self._stretched_to[0]
        elif self.spec.is_fixed:
            height, width = given_height, given_width
        results = self.processor.post_process_object_detection(
            outputs, threshold=_LEAST_SCORE, target_sizes=[(height, width)] * len(images)
        )
        found = ([one[key].cpu().numpy() for key in ("boxes", "scores", "labels")] for one in results)
        return Found.padded([(boxes, scores, self._labels[ids]) for boxes, scores, ids in found])

    def _padded(self, images: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """A tile is padded to the size that its processor would stretch it to, so that objects keep their shape."""
        size = np.array([images.shape[2], images.shape[1]])
        if self._stretched_to is None:
            right, below = (_LEAST_SIDE_PX - size).clip(0)
        else:
            right, below = (self._stretched_to - size) * (size <= self._stretched_to).all()
        return np.pad(images, ((0, 0), (0, below), (0, right), (0, 0)))

    def _sized(self, spec: ModelSpec) -> ModelSpec:
        processor, size = self.processor, self.processor.size
        canvas = _box(processor.pad_size, "width", "height") if processor.do_pad else None
        if view := self._stretched_to:
            # A whole frame then covers the input both ways. It loses no detail, and is never taken for a tile.
            spec = replace(spec, sides=(max(view), _MOST_ASPECT * max(view)))
        elif not processor.do_resize:
            spec, view = replace(spec, scale=1.0), spec.view_size
        elif view := _box(size, "max_width", "max_height"):
            spec = replace(spec, is_fixed=True)
        elif shorter := size.get("shortest_edge"):
            # A square is the smallest shape that it was tested on, which leaves the most queries for each object.
            view = shorter, shorter
            spec = replace(spec, sides=(shorter, size.get("longest_edge") or _MOST_ASPECT * shorter))
        else:
            raise InputError(f"The image processor's size, {size}, is of no kind that is known.")
        if canvas and not (spec.is_fixed or self._stretched_to):
            spec, view = replace(spec, is_fixed=True), canvas
        return replace(spec, view_size=view, overlap_px=round(_OVERLAP * min(view)))


def open_hub_model(name: str, device: str, classes: Sequence[str]) -> Detector:
    """From `owner/name`, or a folder that `save_pretrained` wrote. Code that comes with a model is never run.

    Args:
        classes: a name for each of the model's ids, in place of its own.
    """
    if missing := [package for package in ("transformers", "torch", "torchvision", "timm") if not find_spec(package)]:
        raise InputError(
            f"{name} is no file, and a Hugging Face model needs {', '.join(missing)}. "
            "In a clone of Vantage, run: pip install '.[hub]'"
        )
    chosen, folder = _pick_device(device), Path(name).expanduser()
    # Or transformers asks the hub, in the user's name, to convert a repository's older weights files.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    try:
        with _quietly():
            model, processor = _load(str(folder) if folder.is_dir() else name, classes)
    except InputError:
        raise
    except Exception as error:  # a damaged or foreign file can raise anything
        raise InputError(_explain(name, error)) from error
    own = [str(model.config.id2label.get(id_, id_)) for id_ in range(model.config.num_labels)]
    return HubDetector(model.to(chosen).eval(), processor, classes or own)


def _load(source: str, classes: Sequence[str]) -> tuple[Any, Any]:
    """All that can be refused without the weights is refused before they are fetched."""
    import torch
    from transformers import MODEL_FOR_OBJECT_DETECTION_MAPPING, AutoConfig, AutoImageProcessor
    from transformers import AutoModelForObjectDetection as AutoModel

    config = AutoConfig.from_pretrained(source, trust_remote_code=False)
    if type(config) not in MODEL_FOR_OBJECT_DETECTION_MAPPING:
        raise InputError(f"{source} is a {config.model_type} model, not one that detects objects of fixed classes.")
    if classes and len(classes) != config.num_labels:
        raise InputError(f"{source} has {config.num_labels} classes, but --model-classes names {len(classes)}.")
    processor = AutoImageProcessor.from_pretrained(source, trust_remote_code=False)
    if not hasattr(processor, "post_process_object_detection"):
        raise InputError(f"{source} has a {type(processor).__name__}, which cannot decode boxes.")
    model, report = AutoModel.from_pretrained(
        source,
        config=config,
        trust_remote_code=False,
        use_kernels=False,  # it would fetch compiled code from the hub
        attn_implementation=None,  # a config may name a kernel to fetch, which is code too
        dtype=torch.float32,
        ignore_mismatched_sizes=True,  # so that they are reported, not raised without their names
        output_loading_info=True,
    )
    unfit = [f"no {key}" for key in sorted(report["missing_keys"])]
    unfit += [f"{key} is {list(has)}, not {list(needs)}" for key, has, needs in sorted(report["mismatched_keys"])]
    if unfit:
        raise InputError(f"The weights of {source} do not fit its config: {abridge(unfit, 3)}.")
    return model, processor


def _explain(name: str, error: BaseException) -> str:
    """transformers wraps every failure to fetch in an OSError, whose causes tell them apart."""
    from huggingface_hub.errors import GatedRepoError, LocalEntryNotFoundError, RepositoryNotFoundError

    cause: BaseException | None = error
    while cause:
        if isinstance(cause, GatedRepoError):
            return f"{name} is gated on Hugging Face. Accept its terms there, and run `hf auth login`."
        if isinstance(cause, RepositoryNotFoundError):
            return f"There is no model at {name}, nor one of that name on Hugging Face. A private one needs a login."
        if isinstance(cause, LocalEntryNotFoundError):
            return (
                f"There is no model at {name}, nor one of that name in Hugging Face's cache, and it cannot be fetched. "
                "Check the name, the connection and HF_HUB_OFFLINE."
            )
        cause = cause.__cause__ or cause.__context__
    if "trust_remote_code" in str(error):
        return f"{name} needs code of its own to run, and Vantage runs none."
    first_line = str(error).strip().partition("\n")[0]
    return f"{name} cannot be opened as a Hugging Face model. {type(error).__name__}: {first_line}"


@contextmanager
def _quietly() -> Iterator[None]:
    """Without transformers' reports and bars. The hub's own bar stays, for a long download."""
    from transformers.utils import logging

    level = logging.get_verbosity()
    hook = logging.set_tqdm_hook(lambda make, args, kwargs: make(*args, **kwargs | {"disable": True}))
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        logging.set_tqdm_hook(hook)


def _pick_device(wanted: str) -> str:
    import torch

    if not (match := re.fullmatch(r"cpu|(auto|cuda)(?::([0-9]+))?", wanted)):
        raise InputError(f"The device is '{wanted}', but must be auto, cpu, cuda or cuda:N.")
    if wanted == "cpu" or (match[1] == "auto" and not torch.cuda.is_available()):
        return "cpu"
    if int(match[2] or 0) >= (count := torch.cuda.device_count()):
        raise InputError(f"The device is '{wanted}', but PyTorch finds {count} GPUs. Use auto or cpu.")
    return wanted.replace("auto", "cuda")


def _box(size: Any, across: str, down: str) -> Size | None:
    return (size[across], size[down]) if size and size.get(across) and size.get(down) else None
