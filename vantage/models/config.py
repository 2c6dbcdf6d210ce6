"""Detectron2 configs, read safely and with the types that people write."""

import ast
import functools
import math
import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import detectron2
import yaml
from detectron2.config import CfgNode, get_cfg
from detectron2.data import MetadataCatalog
from detectron2.utils.file_io import PathManager

from vantage.errors import InputError, suggest
from vantage.files import read_text, read_yaml
from vantage.limits import YAML_BYTES, require_modest

PathManager.set_logging(False)  # iopath's usage logger, which prints a traceback

_MAX_LAYERS = 50
_ZOO = Path(detectron2.__file__).parent / "model_zoo" / "configs"
_RETINANET_SIZES = re.compile(
    re.escape('!!python/object/apply:eval ["[[x, x * 2**(1.0/3), x * 2**(2.0/3) ] for x in [')
    + r'((?: *[0-9]{1,5} *,)* *[0-9]{1,5} *)\]\]"\]'
)
# Detectron2 has gained these since its last release. None changes what a trained model finds.
_NEWER_KEYS = (
    *("FLOAT32_PRECISION", "DATALOADER.REPEAT_SQRT"),
    *(f"SOLVER.{key}" for key in ("BASE_LR_END", "NUM_DECAYS", "RESCALE_INTERVAL")),
    *(f"MODEL.ROI_BOX_HEAD.{key}" for key in ("USE_FED_LOSS", "FED_LOSS_FREQ_WEIGHT_POWER", "FED_LOSS_NUM_CLASSES")),
)
_SIGMOID = "MODEL.ROI_BOX_HEAD.USE_SIGMOID_CE"  # also newer, but it changes the scores


def default_config() -> CfgNode:
    add_shared_config(cfg := get_cfg())
    return cfg


def add_shared_config(cfg: CfgNode) -> None:
    """The keys that both projects use. docs/training.md explains them."""
    cfg.PROJECT = ""
    cfg.SEED = 0
    cfg.OUTPUT_DIR = ""
    cfg.NUISANCES = CfgNode(new_allowed=True)
    cfg.DATASETS.CLASSES = CfgNode(new_allowed=True)
    cfg.DATASETS.GROUP_BY = ""
    cfg.DATALOADER.FILTER_EMPTY_ANNOTATIONS = False
    cfg.DATALOADER.NUM_WORKERS = -1
    cfg.INPUT.FRAME_SIZE = []
    cfg.TEST.TILING = True
    cfg.TEST.SCALE = 0.0
    cfg.MODEL.DEVICE = "auto"
    cfg.MODEL.TRAINABLE = ()
    cfg.MODEL.CLASS_NAMES = []
    cfg.MODEL.CATEGORY_IDS = []
    cfg.MODEL.TIMM = CfgNode({"NAME": "resnet18.tv_in1k", "OUT_FEATURES": ["res4"], "BLOCKS": []})
    cfg.MODEL.TIMM.FREEZE_STATISTICS = False
    cfg.MODEL.TIMM.WIDTH = 1.0
    cfg.SOLVER.OPTIMIZER = "SGD"
    cfg.SOLVER.PRECISION = "auto"
    cfg.SOLVER.IMS_PER_PASS = 0
    cfg.SOLVER.CUDA_GRAPHS = True
    cfg.SOLVER.CLIP_GRADIENTS.CLIP_TYPE = "norm"


def presets_of(module_file: str) -> Path:
    """A wheel carries a project's presets inside its package; in a checkout they lie beside it."""
    package = Path(module_file).resolve().parent
    return package / "configs" if (package / "configs").is_dir() else package.parent / "configs"


def find_config(name: str, presets: Path) -> Path:
    """A file by its path, a shipped preset by its name, or a config of Detectron2's model zoo by its name there."""
    shipped = {path.stem: path for path in presets.glob("*.yaml")}
    if Path(name).is_file():
        return Path(name)
    if preset := shipped.get(name.removesuffix(".yaml")):
        return preset
    if (zoo := _ZOO / f"{name.removesuffix('.yaml')}.yaml").is_relative_to(_ZOO) and zoo.is_file():
        return zoo
    raise InputError(f"There is no config file '{name}'. The presets are: {', '.join(sorted(shipped))}.")


def read_layers(path: Path, presets: Path, _children: Sequence[Path] = ()) -> list[tuple[Path, dict[str, Any]]]:
    """A YAML file's values after those of its _BASE_, which is a path relative to it or a preset's name."""
    if path.resolve() in _children:
        raise InputError(f"{path} is its own _BASE_.")
    values = _read_values(path)
    bases = values.pop("_BASE_", [])
    layers = []
    for base in map(str, bases if isinstance(bases, list) else [bases]):
        beside = path.parent / Path(base).expanduser()
        found = beside if beside.is_file() and beside != path else find_config(base, presets)
        layers += read_layers(found, presets, (*_children, path.resolve()))
        if len(layers) + len(_children) > _MAX_LAYERS:
            raise InputError(f"{path} builds on more than {_MAX_LAYERS} configs.")
    layers.append((path, values))
    # --dataset replaces DATASETS.TRAIN, which is all that a stock config says of its model's classes.
    if not _children and (classes := _registered_classes([own for _, own in layers], path)):
        layers.insert(0, (path, nested("MODEL.CLASS_NAMES", classes)))
    return layers


def _read_values(path: Path) -> dict[str, Any]:
    """Detectron2 runs the Python in a config. The one expression in its own is worked out here instead."""

    def sizes(match: re.Match[str]) -> str:
        return str([[int(size) * 2 ** (step / 3) for step in range(3)] for size in match[1].split(",")])

    text, count = _RETINANET_SIZES.subn(sizes, read_text(path, YAML_BYTES))
    if code := re.search(r"^[^#\n]*!!python/", text, re.MULTILINE):
        line = text.count("\n", 0, code.start()) + 1
        raise InputError(f"{path}, line {line}: not valid YAML: Python in a config is never run. Write out its value.")
    try:
        values = yaml.safe_load(text) if count else read_yaml(path)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid YAML: {getattr(error, 'problem', error)}") from None
    if not isinstance(values, dict):
        raise InputError(f"{path}: expected keys and their values.")
    require_modest(values, path)
    if "GLOBAL" in values and not values.get("PROJECT"):  # only a dump of the whole config has that section
        _adapt_dump(values, path)
    return values


def _adapt_dump(values: dict[str, Any], path: Path) -> None:
    """A dump states every default of the Detectron2 that wrote it, which may be newer than the installed one."""
    known = get_cfg()
    if _look_up(values, _SIGMOID) and _look_up(known, _SIGMOID) is None:
        raise InputError(f"{path} sets {_SIGMOID}, which needs a newer Detectron2 than the installed one.")
    unwanted = [key for key in (*_NEWER_KEYS, _SIGMOID) if _look_up(known, key) is None]
    for key in (*unwanted, "MODEL.DEVICE", "DATALOADER.NUM_WORKERS"):  # those two suit the machine that trained it
        section, _, name = key.rpartition(".")
        if isinstance(node := _look_up(values, section) if section else values, dict):
            node.pop(name, None)


def _registered_classes(layers: Sequence[Mapping[str, Any]], path: Path) -> list[str]:
    """Those of a stock config's training set, if Detectron2's catalog has it, as it has COCO and Pascal VOC."""
    stated = [train for values in layers if (train := _look_up(values, "DATASETS.TRAIN")) is not None]
    if not stated or any(values.get("PROJECT") for values in layers):
        return []
    merge(node := CfgNode({"TRAIN": ()}), {"TRAIN": stated[-1]}, str(path), "DATASETS.")
    if not node.TRAIN or (name := str(node.TRAIN[0])) not in MetadataCatalog or MetadataCatalog.get(name).get("layout"):
        return []
    return list(MetadataCatalog.get(name).get("thing_classes", ()))


def _look_up(values: Any, key: str) -> Any:
    for part in key.split("."):
        values = values.get(part) if isinstance(values, Mapping) else None
    return values


def merge_options(cfg: CfgNode, options: Sequence[str]) -> None:
    """Merge `KEY VALUE` pairs from the command line."""
    if len(options) % 2:
        raise InputError(f"Config options come in KEY VALUE pairs, but found: {' '.join(options)}")
    for key, text in zip(options[::2], options[1::2], strict=True):
        merge(cfg, nested(key, text), "command line")


def nested(key: str, value: Any) -> dict[str, Any]:
    """`A.B` and 1 as {"A": {"B": 1}}."""
    for part in reversed(key.split(".")):
        value = {part: value}
    return dict(value)


def replace_values(cfg: CfgNode, values: Mapping[str, Any], source: str) -> None:
    """As `merge`, but the nodes of free keys lose those that `values` lacks."""

    def clear(node: CfgNode) -> None:
        for child in (child for child in node.values() if isinstance(child, CfgNode)):
            child.clear() if child.is_new_allowed() else clear(child)

    clear(cfg)
    merge(cfg, values, source)


def merge(node: CfgNode, values: Mapping[Any, Any], source: str, prefix: str = "") -> None:
    """Merge values, converting each to its default's type. An empty mapping clears a node of free keys."""
    for key, value in values.items():
        key = str(key)
        name, is_open = prefix + key, node.is_new_allowed()
        if key not in node and not is_open:
            raise InputError(f"{source}: unknown config key {name}.{_nearest(key, node, prefix)}")
        default = None if is_open else node[key]
        if isinstance(value, str) and not isinstance(default, str):
            require_modest(value := _literal(value), f"{source}: {name}")
        if isinstance(value, dict) and (is_open or isinstance(default, CfgNode)):
            if not isinstance(node.get(key), CfgNode) or (not value and node[key].is_new_allowed()):
                node[key] = CfgNode(new_allowed=True)
            merge(node[key], value, source, f"{name}.")
        else:
            node[key] = _convert(value, default, f"{source}: {name}")


def plain(node: Any) -> Any:
    """A config as builtins, in its own order."""
    if isinstance(node, Mapping):
        return {key: plain(value) for key, value in node.items()}
    return [plain(item) for item in node] if isinstance(node, list | tuple) else node


def dump(cfg: CfgNode) -> str:
    """Unlike `cfg.dump()`, keeps the order of keys, which is that of merged classes and of nuisances."""
    return yaml.safe_dump(plain(cfg), sort_keys=False, default_flow_style=None, allow_unicode=True)


def differences(old: Any, new: Any, name: str = "") -> Iterator[tuple[str, Any, Any]]:
    """The (key, old, new) at which two plain configs differ."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from differences(old.get(key), new.get(key), f"{name}.{key}".lstrip("."))
    elif old != new:
        yield name, old, new


def require_at_least(cfg: CfgNode, key: str, least: float, below: float = math.inf) -> None:
    value = functools.reduce(operator.getitem, key.split("."), cfg)
    if isinstance(value, bool) or not isinstance(value, int | float) or not least <= value < below:
        limit = f" and below {below:g}" if below < math.inf else ""
        raise InputError(f"{key} must be a number of at least {least:g}{limit}, not {value!r}.")


@contextmanager
def building(source: str) -> Iterator[None]:
    """Detectron2 meets a wrong name or size with an assertion or a failed look-up, deep in a constructor."""
    try:
        yield
    except (AssertionError, ArithmeticError, LookupError, NotImplementedError, TypeError, ValueError) as error:
        raise InputError(f"{source} has a setting that cannot be used. {type(error).__name__}: {error}") from error


def _nearest(key: str, node: CfgNode, prefix: str) -> str:
    """A key that lacks its section, or else one that is misspelt."""
    for section, values in node.items():
        if isinstance(values, CfgNode) and key.upper() in values:
            return suggest(f"{prefix}{section}.{key}", (f"{prefix}{section}.{name}" for name in values))
    return suggest(prefix + key, (prefix + name for name in node))


def _literal(text: str) -> Any:
    """`(1, 2)` and `1e-4` as Python spells them, `true` and `[a, b]` as YAML does, or else the text."""
    try:
        return ast.literal_eval(text)
    except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:  # as its documentation lists
        try:
            return yaml.safe_load(text) if text.startswith(("[", "{")) or text.lower() in ("true", "false") else text
        except yaml.YAMLError, ValueError, RecursionError:
            return text


def _convert(value: Any, default: Any, name: str) -> Any:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if default is None or type(value) is type(default):
        return value
    if isinstance(default, list | tuple) and not isinstance(value, dict | None):
        return type(default)(value if isinstance(value, list | tuple) else [value])
    if isinstance(default, str) and not isinstance(value, dict | list | tuple):
        return "" if value is None else str(value)
    if is_number and (isinstance(default, float) or (type(default) is int and float(value).is_integer())):
        return type(default)(value)
    kinds = {bool: "True or False", int: "a whole number", float: "a number", str: "text", CfgNode: "a mapping"}
    raise InputError(f"{name} must be {kinds.get(type(default), 'a list')}, not {value!r}.")
