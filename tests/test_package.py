import ast
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from toys import TINY_FAST

ROOT = Path(__file__).resolve().parents[1]


def test_the_shared_package_imports_no_project():
    for path in (ROOT / "vantage").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not {"ndft", "viewseg"} & set(re.findall(r"\w+", ast.unparse(node))), path


def test_the_projects_never_import_each_other():
    for own, other in (("NDFT", "viewseg"), ("ViewSeg", "ndft")):
        for path in (ROOT / "projects" / own).rglob("*.py"):
            assert not re.search(rf"^\s*(from|import) {other}\b", path.read_text(), re.MULTILINE), path


@pytest.mark.parametrize("program", ["vantage", "ndft", "viewseg"])
def test_help_answers_without_torch(program):
    script = f"import sys, {program}.cli; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.slow
def test_the_wheel_trains_a_preset_outside_the_checkout(coco, tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
    script = "import ndft.cli, ndft.config; print(ndft.config.PRESETS); raise SystemExit(ndft.cli.main())"
    command = [sys.executable, "-c", script, "train", "--config-file", "fast", "--dataset", coco, *TINY_FAST]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(str(tmp_path / "ndft/configs"))
    assert (tmp_path / "output/fast/results.json").exists()
    assert (tmp_path / "output/fast/report.html").exists() and (tmp_path / "viewseg/configs/fast.yaml").exists()
