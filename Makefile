PYTHON ?= python3
VENV ?= .venv
WHEELS ?= wheels
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

# `make run` uses the GPUs if an extra can compile for them. `make run CUDA=` leaves them alone.
CUDA ?= $(shell $(PYTHON) -I cluster/cuda_extra.py)
RUNTIME := $(or $(CUDA),cpu)
TOOLS := test-$(or $(CUDA),nogpu)

.PHONY: run test test-thorough test-bounds engines lint benchmark gpu-wheels gpu-check

run: $(VENV)/.has-$(RUNTIME)
	$(BIN)/orchestrator submit --bots 10000000 $(if $(CUDA),--device cuda) $(ARGS)

test: $(VENV)/.has-$(TOOLS)
	$(BIN)/python -m pytest -n 2 --dist loadfile -m 'not slow' $(ARGS)

# With the peers, as it runs every benchmark at a tiny size.
test-thorough: $(VENV)/.has-benchmark-$(TOOLS) engines
	$(BIN)/python -m pytest -n 2 --dist loadfile -m slow $(ARGS)

# Kernels don't check their indexes, so a wrong one damages memory and crashes some later test.
test-bounds: $(VENV)/.has-$(TOOLS)
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(abspath $(VENV))/checked-kernels $(MAKE) test

# The platforms that exports are tested on. Their pins differ from ours, so each has its own place.
engines: .venv-freqtrade/.ready .venv-pine/.ready

ENGINE_freqtrade := freqtrade==2026.9 scipy time-machine==3.6.0
ENGINE_pine := opencode-pine2pyne==0.2.4 pynesys-pynecore==6.11.0
.venv-%/.ready: | $(VENV)/.has-lint-$(TOOLS)
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv-$*
	$(BIN)/uv pip install --quiet --python .venv-$*/bin/python $(ENGINE_$*)
	touch $@

lint: $(VENV)/.has-lint-$(TOOLS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy

benchmark: $(VENV)/.has-benchmark-$(TOOLS) engines
	$(BIN)/python -m tests.benchmarks $(ARGS)

# Run the first where there is a network, and carry its folder along. The second needs none: it
# lays those wheels over a Python that has CuPy, Numba, NumPy, SciPy, pandas and pyarrow.
gpu-wheels:
	$(PYTHON) -m tests.benchmarks.offline $(WHEELS) $(ARGS)

gpu-check:
	$(PYTHON) -m tests.benchmarks.gpu_check $(WHEELS) $(ARGS)

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11+ is needed")'
	$(PYTHON) -m venv $(VENV)

.PRECIOUS: $(VENV)/.has-%

# The stamp's name lists the extras, with dashes between them.
comma := ,
$(VENV)/.has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e '.$(if $(filter-out cpu,$*),[$(subst -,$(comma),$*)])'
	touch $@
