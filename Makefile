# Every target builds what it needs. The environment lives in .conda/.
PREFIX := $(CURDIR)/.conda
BIN := $(PREFIX)/bin
READY := .conda/.ready
CONDA ?= $(shell command -v micromamba || command -v mamba || command -v conda)
# cpu or cuda: which build of Detectron2 and PyTorch to install.
BUILD ?= $(shell nvidia-smi -L >/dev/null 2>&1 && echo cuda || echo cpu)

# The peers' own environment, and the data that the benchmarks use.
PEERS := .peers/.ready
HIT_UAV ?= datasets/hit-uav

.PHONY: env demo test test-slow lint bench parity

env: $(READY)

$(READY): environment.yml pyproject.toml
	@test -n "$(CONDA)" || { echo "Install micromamba, mamba or conda first, or see docs/install.md." >&2; exit 1; }
	rm -rf "$(PREFIX)"
	folder=$$(mktemp -d) && trap 'rm -r "$$folder"' EXIT && \
	  sed 's/=cpu\*/=$(BUILD)*/' environment.yml > "$$folder/environment.yml" && \
	  "$(CONDA)" env create --yes --quiet --prefix "$(PREFIX)" --file "$$folder/environment.yml"
	"$(BIN)/python" -m pip install --quiet --root-user-action=ignore --no-deps --no-build-isolation --editable .
	touch $@

demo: $(READY)
	"$(BIN)/ndft" demo

test: $(READY)
	"$(BIN)/python" -m pytest

test-slow: $(READY)
	"$(BIN)/python" -m pytest -m slow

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
