"""The package's shape, and what an install of it can do."""

import ast
import graphlib
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from toys import TINY_FAST, TINY_SEGMENTER

ROOT = Path(__file__).resolve().parents[1]
MODULES = {
    ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for package in (ROOT / "vantage", ROOT / "projects/NDFT/ndft", ROOT / "projects/ViewSeg/viewseg")
    for path in package.rglob("*.py")
}


def imports(module):
    found = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text())):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, module
            found |= {name if (name := f"{node.module}.{one.name}") in MODULES else node.module for one in node.names}
    return found & MODULES.keys()


def test_the_projects_import_the_shared_package_and_never_each_other():
    pairs = {(module.split(".")[0], other.split(".")[0]) for module in MODULES for other in imports(module)}
    assert {pair for pair in pairs if pair[0] != pair[1]} == {("ndft", "vantage"), ("viewseg", "vantage")}


@pytest.mark.parametrize("depth", [2, 9], ids=["subpackages", "modules"])
def test_imports_run_one_way(depth):
    graph = {}
    for module in MODULES:
        own, *others = (".".join(name.split(".")[:depth]) for name in (module, *imports(module)))
        graph.setdefault(own, set()).update(set(others) - {own})
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(graph)


@pytest.mark.parametrize("program", ["vantage", "ndft", "viewseg"])
def test_help_answers_without_torch(program):
    script = f"import sys, {program}.cli; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def installed(source):
    """The commands' folder, in a new environment that sees Detectron2 and the libraries, but not this checkout."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "env"], check=True)
    libraries = Path(pytest.__file__).parents[1]  # named in a .pth file, its own .pth files are not read
    (next(Path("env").glob("lib/*/site-packages")) / "libraries.pth").write_text(str(libraries))
    flags = "--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"
    subprocess.run(["env/bin/python", "-m", "pip", "install", *flags, source], check=True)
    where = subprocess.check_output(["env/bin/python", "-c", "import ndft; print(ndft.__file__)"], text=True)
    assert where.startswith(str(Path("env").resolve()))
    return Path("env/bin")


@pytest.mark.slow
def test_the_wheel_runs_both_demos_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    commands = installed(next(tmp_path.glob("*.whl")))
    subprocess.run([commands / "ndft", "demo", "--output", "a", *TINY_FAST], check=True)
    subprocess.run([commands / "viewseg", "demo", "--output", "b", *TINY_SEGMENTER], check=True)
    assert Path("a/comparison.html").exists() and Path("b/viewseg/report.html").exists()


@pytest.mark.slow
def test_a_git_url_installs_both_projects_with_their_presets(tmp_path):
    left_out = shutil.ignore_patterns(".*", "datasets", "output", "tests")
    shutil.copytree(ROOT, "source", ignore=left_out)
    for command in ("init -q", "add .", "-c user.name=a -c user.email=a@example.org commit -qm a"):
        subprocess.run(["git", *command.split()], cwd="source", check=True)
    commands = installed(f"git+{(tmp_path / 'source').as_uri()}")
    for program, preset in (("ndft", "demo-warmup"), ("viewseg", "street-only")):
        done = subprocess.run([commands / program, "train", "--config-file", "none"], capture_output=True, text=True)
        assert done.returncode == 2 and preset in done.stderr
