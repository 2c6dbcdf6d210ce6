"""Open any model as a detector."""

import pkgutil
import re
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from vantage.data.classes import ClassMap
from vantage.detect.backends.exported import ExportedDetector
from vantage.detect.backends.function import Function, FunctionDetector
from vantage.detect.backends.hub import open_hub_model
from vantage.detect.backends.ultralytics import open_ultralytics
from vantage.detect.detector import Detector
from vantage.detect.pipeline import Pipeline
from vantage.detect.renaming import Renamed
from vantage.detect.tuned import Tuned
from vantage.errors import InputError
from vantage.limits import MODEL_BYTES, require_size
from vantage.masks.class_lists import read_code
from vantage.models.onnx_model import SUFFIX, OnnxModel
from vantage.options import items

type Model = str | Path | Function | Detector

_CHECKPOINTS = "ndft.loading:open_checkpoint"  # by name, since only they need Detectron2
_HUB_NAME = re.compile(r"(?!(output|runs)/)\w[\w.-]*/\w[\w.-]*")
_ULTRALYTICS = re.compile(rb"ultralytics\.|models\.yolo")  # the modules whose classes its pickles name
_PICKLE_HEAD_BYTES = 2**16
_FILES = (".onnx", ".pth", ".pt", ".pkl", ".safetensors", ".json", ".yaml")


def load_detector(
    model: Model,
    *,
    device: str = "auto",
    classes: Sequence[str] = (),
    config: str | Path = "",
    rename: ClassMap | None = None,
    tuned: str | Path = "",
    scale: float | None = None,
    tiling: bool = True,
    ranging: bool = True,
) -> Pipeline:
    """A function from a frame of any size, and its conditions, to `sv.Detections`.

    Args:
        model: a run folder, checkpoint or export of ours; an ONNX file from Ultralytics; a Hugging Face name or
            folder; a Detectron2 checkpoint; a function from an RGB array to `sv.Detections`; or a `Detector`.
        classes: the model's class names in order, if it does not hold them.
        config: a Detectron2 checkpoint's config file.
        rename: new classes from the model's, such as {"vehicle": ["car", "truck"]}. The others are dropped.
        tuned: a file that `ndft tune` wrote.
        scale, tiling, ranging: as for `Pipeline`.
    """
    detector = open_detector(model, device, classes, str(config))
    detector = Renamed(detector, rename) if rename else detector
    if tuned:
        detector.spec = Tuned.read(Path(tuned)).applied(detector.spec)
    return Pipeline(detector, scale, tiling, ranging)


def open_detector(model: Model, device: str = "auto", classes: Sequence[str] = (), config: str = "") -> Detector:
    if isinstance(classes, str):
        raise InputError(f"The classes are a list of names, not the text '{classes}'.")
    if callable(model):
        return model if hasattr(model, "spec") else FunctionDetector(model, classes)  # type: ignore[return-value]
    if is_hub_model(model):
        return open_hub_model(str(model), device, classes)
    if (path := Path(model).expanduser()).suffix.lower() == SUFFIX and "://" not in str(model):
        if not path.is_file():
            raise InputError(f"There is no model at {path}.")
        require_size(path, MODEL_BYTES)
        return onnx_detector(OnnxModel(path).on(device), classes)
    refuse_ultralytics_checkpoint(path)
    detector: Detector = pkgutil.resolve_name(_CHECKPOINTS)(model, device, classes, config)
    return detector


def onnx_detector(model: OnnxModel, classes: Sequence[str] = ()) -> Detector:
    if model.config and classes:
        raise InputError(f"{model.path} names its own classes. --class renames them.")
    return ExportedDetector(model) if model.config else open_ultralytics(model, classes)


def refuse_ultralytics_checkpoint(path: Path) -> None:
    """It is known by the bytes of its pickle, which is not loaded."""
    head = b""
    if path.suffix != ".pt" or not path.is_file():
        return
    with suppress(Exception), zipfile.ZipFile(path) as archive:  # a damaged archive can raise anything
        head = archive.open(next(one for one in archive.namelist() if one.endswith("/data.pkl"))).read(
            _PICKLE_HEAD_BYTES
        )
    if _ULTRALYTICS.search(head):
        raise InputError(
            f"{path} is an Ultralytics checkpoint, which only their code can open. "
            f"Export it to ONNX, and give that file: yolo export model={path} format=onnx"
        )


def read_classes(stated: str) -> list[str]:
    """From `A,B,C`, or from a file that lists them."""
    if Path(stated).suffix.lower() in (".txt", ".csv", ".names"):
        return list(read_code(Path(stated)).classes)
    return items(stated)


def is_hub_model(model: str | Path) -> bool:
    """A folder that `save_pretrained` wrote, or `owner/name`. What may be a mistyped path is never sent to the hub."""
    path = Path(model).expanduser()
    if path.exists():
        return (path / "config.json").is_file()
    return bool(_HUB_NAME.fullmatch(str(model))) and not path.parent.exists() and path.suffix.lower() not in _FILES
