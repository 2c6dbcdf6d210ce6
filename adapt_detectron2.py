"""Make this environment's Detectron2 0.6 and fvcore import with current PyTorch and setuptools. Safe to repeat."""

import sysconfig
from pathlib import Path

EDITS = {
    # PyTorch 2.16 has no torch.jit.script. These run as plain Python without it.
    "detectron2/modeling/box_regression.py": {"@torch.jit.script\n": ""},
    "fvcore/nn/focal_loss.py": {"= torch.jit.script(": "= ("},
    # Setuptools 82 has no pkg_resources.
    "detectron2/model_zoo/model_zoo.py": {
        "import pkg_resources\n": "",
        "pkg_resources.resource_filename(": "os.path.join(",
        '"detectron2.model_zoo",': "os.path.dirname(__file__),",
    },
}


def adapt(packages: Path) -> None:
    for name, edits in EDITS.items():
        text = (packages / name).read_text()
        for old, new in edits.items():
            text = text.replace(old, new)
        (packages / name).write_text(text)
    # Stands in for the compiled extension. One that was built for this Python takes precedence.
    (packages / "detectron2/_C.py").touch()


if __name__ == "__main__":
    adapt(Path(sysconfig.get_path("platlib")))
