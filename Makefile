# Every target builds what it needs. The environment lives in .conda/.
PREFIX := $(CURDIR)/.conda
BIN := $(PREFIX)/bin
READY := .conda/.ready
CONDA ?= $(shell command -v micromamba || command -v mamba || command -v conda)
PYTHON_VERSION := $(shell cat .python-version)
CREATE := "$(CONDA)" create --yes --quiet --override-channels --channel conda-forge
PIP := "$(BIN)/python" -m pip install --quiet --root-user-action=ignore
# The tests' models are too small to use several threads, so each core takes whole files.
PYTEST := OMP_NUM_THREADS=1 "$(BIN)/python" -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile
# OpenCV's wheel links to these, and servers often lack them.
DESKTOP := $(if $(filter Linux,$(shell uname)),libgl libglib libxcb)

# The peers' own environment, and the data that the benchmarks use.
PEERS := .peers/.ready
HIT_UAV ?= datasets/hit-uav

.PHONY: env demo test test-slow lint bench parity

env: $(READY)

# Detectron2 has no build for this Python, so we take the Python files of another, which suit any platform.
$(READY): .python-version requirements.txt pyproject.toml adapt_detectron2.py
	@test -n "$(CONDA)" || { echo "Install micromamba, mamba or conda first, or see docs/install.md." >&2; exit 1; }
	rm -rf "$(PREFIX)"
	$(CREATE) --prefix "$(PREFIX)" python=$(PYTHON_VERSION) pip $(DESKTOP)
	folder=$$(mktemp -d) && trap 'rm -r "$$folder"' EXIT && \
	  CONDA_SUBDIR=linux-64 $(CREATE) --prefix "$$folder/env" --no-deps 'detectron2=0.6=cpu*' && \
	  cp -RL "$$folder"/env/lib/python*/site-packages/detectron2 .conda/lib/python$(PYTHON_VERSION)/site-packages
	$(PIP) --requirement requirements.txt
	"$(BIN)/python" adapt_detectron2.py
	$(PIP) --no-build-isolation --editable .
	touch $@

demo: $(READY)
	"$(BIN)/ndft" demo

test: $(READY)
	$(PYTEST)

test-slow: $(READY)
	$(PYTEST) -m slow

lint: $(READY)
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"

bench: $(PEERS)
	"$(BIN)/python" benchmarks/speed/bench.py "$(HIT_UAV)" --peers .peers/bin/python $(ARGS)

parity: $(PEERS)
	"$(BIN)/python" benchmarks/speed/parity.py $(ARGS)

# Without dependencies, so that the peers use our PyTorch and get no telemetry package.
$(PEERS): $(READY) benchmarks/speed/peers.txt
	"$(BIN)/python" -m venv --clear --system-site-packages .peers
	.peers/bin/python -m pip install --quiet --no-deps --requirement benchmarks/speed/peers.txt
	touch $@
